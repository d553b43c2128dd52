#include "aio.hpp"

#include <poll.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "net/error.hpp"

namespace stage04 {

using namespace ladder;

Aio::Aio(std::size_t operations) : capacity_(operations) {
  // Every program on the machine draws on one allowance, fs.aio-max-nr.
  int result = io_setup(static_cast<int>(capacity_), &context_);
  while ((result == -EAGAIN || result == -EINVAL || result == -ENOMEM) && capacity_ >= 16) {
    capacity_ /= 2;
    result = io_setup(static_cast<int>(capacity_), &context_);
  }
  if (result == -EAGAIN) {
    throw Unavailable("the system's AIO contexts are used up; raise `sysctl fs.aio-max-nr`");
  }
  if (result == -ENOMEM) throw std::system_error(ENOMEM, std::generic_category(), "io_setup");
  if (result < 0) {
    throw Unavailable("kernel AIO is blocked or missing here (" + error_text(-result) +
                      "); use a kernel with CONFIG_AIO, and let a container's seccomp profile "
                      "allow io_setup");
  }
}

void Aio::destroy() {
  if (context_ != nullptr) io_destroy(std::exchange(context_, nullptr));
}

void Aio::run_once(TimePoint deadline) {
  const int timeout_ms = submit() ? milliseconds_until(deadline) : 1;
  timespec timeout{timeout_ms / 1000, timeout_ms % 1000 * 1'000'000L};
  const int count = io_getevents(context_, 1, static_cast<long>(completed_.size()),
                                 completed_.data(), timeout_ms < 0 ? nullptr : &timeout);
  if (count == -EINTR) return;
  if (count < 0) throw std::system_error(-count, std::generic_category(), "io_getevents");
  for (const io_event& event : std::span(completed_).first(count)) {
    static_cast<AioOperation*>(event.data)->complete(*event.obj, static_cast<long>(event.res));
  }
}

// One call takes the whole batch, unless it stops at a block that it refuses. Then this returns
// false, and the rest stay queued for the loop's next pass.
bool Aio::submit() {
  while (!queued_.empty()) {
    const int taken = io_submit(context_, static_cast<long>(queued_.size()), queued_.data());
    if (taken == -EAGAIN) return false;
    iocb* first = queued_.front();
    queued_.erase(queued_.begin(), queued_.begin() + std::max(taken, 1));
    if (taken < 0) {
      static_cast<AioOperation*>(first->data)->complete(*first, taken);
      return false;
    }
  }
  return true;
}

void AioOperation::poll(int fd, int events) {
  io_prep_poll(&poll_, fd, events);
  start(poll_, false);
}

void AioOperation::read(int file, std::span<char> buffer, std::uint64_t offset) {
  io_prep_pread(&transfer_, file, buffer.data(), buffer.size(), static_cast<long long>(offset));
  start(transfer_, false);
}

void AioOperation::receive(int socket, std::span<char> buffer) {
  io_prep_pread(&transfer_, socket, buffer.data(), buffer.size(), 0);
  io_prep_poll(&poll_, socket, POLLIN);
  start(poll_, true);  // input has seldom arrived yet
}

void AioOperation::send(int socket, std::span<const iovec> pieces) {
  io_prep_pwritev(&transfer_, socket, pieces.data(), static_cast<int>(pieces.size()), 0);
  io_prep_poll(&poll_, socket, POLLOUT);
  start(transfer_, true);  // a socket nearly always has room
}

void AioOperation::start(iocb& block, bool emulated) {
  emulated_ = emulated;
  in_flight_ = true;
  block.data = this;
  aio_.queued_.push_back(&block);
}

void AioOperation::complete(const iocb& block, long result) {
  // After a poll, whatever it reported, the transfer tells us what happened.
  if (emulated_ && &block == &poll_ && result >= 0) return start(transfer_, true);
  if (emulated_ && (result == -EAGAIN || result == -EINTR)) return start(poll_, true);
  // If a plain poll has failed, its handler would think that the descriptor is ready.
  if (!emulated_ && &block == &poll_ && result < 0) {
    throw Unavailable("kernel AIO cannot poll here (" + error_text(static_cast<int>(-result)) +
                      "); use Linux 4.18 or later, and let a seccomp profile allow io_submit");
  }
  in_flight_ = false;
  handler_(result);
}

}  // namespace stage04
