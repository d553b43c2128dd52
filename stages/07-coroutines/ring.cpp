#include "ring.hpp"

#include "uring/errors.hpp"
#include "uring/setup.hpp"

namespace stage07 {
namespace {

using namespace ladder;

// This many operations can go to the kernel in one call. It does not limit those in flight.
constexpr unsigned entries = 256;

}  // namespace

Ring::Ring() : ring_owner_(nullptr, io_uring_queue_exit) {
  uring::check_setup(uring::init_cooperative(entries, ring_));
  ring_owner_.reset(&ring_);
  uring::check_features(ring_.features);
}

void Ring::close(int fd) {
  queue({Purpose::ignored}, io_uring_prep_close, fd);
}

void Ring::submit() {
  uring::check_enter(io_uring_submit(&ring_));
}

void Ring::run_once(const std::function<void(const Completion&)>& handler) {
  wait();
  // Only those that are here now, so that a flood cannot keep the loop from its deadlines.
  for (unsigned left = io_uring_cq_ready(&ring_); left > 0; --left) {
    io_uring_cqe* cqe = nullptr;
    if (io_uring_peek_cqe(&ring_, &cqe) != 0) return;
    const Completion completion{std::bit_cast<Tag>(cqe->user_data), cqe->res};
    io_uring_cqe_seen(&ring_, cqe);
    handler(completion);
  }
}

io_uring_sqe& Ring::free_sqe() {
  while (io_uring_sq_space_left(&ring_) == 0) submit();
  return *io_uring_get_sqe(&ring_);
}

// One system call, io_uring_enter(), hands over all the queued operations and waits.
void Ring::wait() {
  uring::check_enter(io_uring_submit_and_wait(&ring_, 1));
}

}  // namespace stage07
