#include "uring/errors.hpp"

#include <liburing.h>

#include <cerrno>
#include <system_error>

namespace ladder::uring {

void check_setup(int result) {
  if (result >= 0) return;
  const int error = -result;
  if (error == EPERM || error == EACCES) {
    throw Unavailable(
        "io_uring is blocked here (" + error_text(error) +
        "); in Docker, run with `--security-opt seccomp=unconfined`, and on the host check that "
        "`sysctl kernel.io_uring_disabled` is 0");
  }
  if (error == ENOSYS) {
    throw Unavailable(
        "io_uring is missing from this kernel, or hidden by a container; use Linux 5.15 or later, "
        "and in Docker or Podman run with `--security-opt seccomp=unconfined`");
  }
  if (error == ENOMEM) {
    throw NoLockedMemory(
        "io_uring cannot lock the memory for a ring; raise `ulimit -l`, or use fewer threads");
  }
  throw std::system_error(error, std::generic_category(), "io_uring_setup");
}

void check_features(unsigned features) {
  // NODROP: no completion is lost when the queue is full. FAST_POLL: a request that waits for a
  // socket usually needs no kernel thread. NATIVE_WORKERS: such threads belong to this process.
  constexpr unsigned needed =
      IORING_FEAT_NODROP | IORING_FEAT_FAST_POLL | IORING_FEAT_NATIVE_WORKERS;
  if ((features & needed) != needed) {
    throw Unavailable("this kernel's io_uring is too old; use Linux 5.15 or later");
  }
}

void check_enter(int result) {
  // EBUSY and EAGAIN ask us to take completions first. The entries stay queued for the next call.
  if (result >= 0 || result == -EINTR || result == -EBUSY || result == -EAGAIN) return;
  throw std::system_error(-result, std::generic_category(), "io_uring_enter");
}

}  // namespace ladder::uring
