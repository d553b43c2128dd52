#include "ring.hpp"

#include <algorithm>
#include <cerrno>

#include "net/error.hpp"
#include "net/session.hpp"
#include "uring/errors.hpp"

namespace stage06 {
namespace {

using namespace ladder;

constexpr unsigned entries = 1024;
constexpr unsigned buffer_count = 256;
constexpr unsigned buffer_group = 0;
// The buffer ring must start on a page. This is a whole number of pages on every processor.
constexpr std::size_t buffer_ring_bytes = 64 * 1024;

unsigned setup_flags(const Tuning& tuning) {
  // Only one thread may use a ring with deferred work. We create the ring disabled, and it then
  // belongs to the thread that enables it.
  const unsigned flags =
      IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_R_DISABLED | IORING_SETUP_SUBMIT_ALL;
  if (tuning.sqpoll) return flags | IORING_SETUP_SQPOLL;  // That thread does the task work too.
  if (tuning.deferred_work) return flags | IORING_SETUP_DEFER_TASKRUN;
  return flags | IORING_SETUP_COOP_TASKRUN;
}

}  // namespace

void SharedBuffer::GiveBack::operator()(Ring* ring) const {
  ring->provide(number);
}

Ring::Ring(const Tuning& tuning) : tuning_(tuning), ring_owner_(nullptr, io_uring_queue_exit) {
  // With SQPOLL, the kernel's thread sleeps after 1 ms without work, rounded up to clock ticks.
  io_uring_params parameters{.flags = setup_flags(tuning), .sq_thread_idle = 1};
  const int result = io_uring_queue_init_params(entries, &ring_, &parameters);
  if (result == -EINVAL) {
    throw Unavailable("this stage needs Linux 6.1 or later; on this kernel use ladder-05-io-uring");
  }
  uring::check_setup(result);
  ring_owner_.reset(&ring_);

  set_up_buffers();
}

// We give the kernel all the receive buffers once, in a third queue: the buffer ring.
void Ring::set_up_buffers() {
  const std::size_t size = buffer_ring_bytes + buffer_count * receive_buffer_bytes;
  memory_.reset(static_cast<char*>(std::aligned_alloc(buffer_ring_bytes, size)));
  if (!memory_) throw std::bad_alloc();
  buffer_ring_ = reinterpret_cast<io_uring_buf_ring*>(memory_.get());
  buffers_ = memory_.get() + buffer_ring_bytes;

  io_uring_buf_ring_init(buffer_ring_);
  io_uring_buf_reg registration{.ring_addr = reinterpret_cast<std::uintptr_t>(buffer_ring_),
                                .ring_entries = buffer_count,
                                .bgid = buffer_group};
  uring::check_setup(io_uring_register_buf_ring(&ring_, &registration, 0));
  for (unsigned buffer = 0; buffer < buffer_count; ++buffer) provide(buffer);
}

void Ring::enable() {
  // liburing 2.3 declares io_uring_enable_rings(), but does not export it.
  uring::check_setup(io_uring_register(ring_.ring_fd, IORING_REGISTER_ENABLE_RINGS, nullptr, 0));
}

void Ring::receive(int socket, bool multishot) {
  io_uring_sqe& sqe = queue({Purpose::receive, socket}, io_uring_prep_recv, socket, nullptr, 0, 0);
  sqe.flags |= IOSQE_BUFFER_SELECT;
  sqe.buf_group = buffer_group;
  if (multishot) sqe.ioprio |= IORING_RECV_MULTISHOT;
}

void Ring::cancel(Tag target) {
  queue({Purpose::ignored}, io_uring_prep_cancel64, std::bit_cast<std::uint64_t>(target), 0)
      .flags |= IOSQE_CQE_SKIP_SUCCESS;
}

void Ring::close(int fd) {
  queue({Purpose::ignored}, io_uring_prep_close, fd).flags |= IOSQE_CQE_SKIP_SUCCESS;
}

void Ring::submit() {
  uring::check_enter(io_uring_submit(&ring_));
}

void Ring::run_once(const std::function<void(Completion&)>& handler) {
  wait();
  // Only those that are here now, so that a flood cannot keep the loop from its deadlines.
  for (unsigned left = io_uring_cq_ready(&ring_); left > 0; --left) {
    io_uring_cqe* cqe = nullptr;
    if (io_uring_peek_cqe(&ring_, &cqe) != 0) return;
    Completion completion{std::bit_cast<Tag>(cqe->user_data), cqe->res,
                          (cqe->flags & IORING_CQE_F_MORE) != 0};
    if ((cqe->flags & IORING_CQE_F_BUFFER) != 0) {
      const unsigned number = cqe->flags >> IORING_CQE_BUFFER_SHIFT;
      const std::size_t size = std::max(cqe->res, 0);
      completion.input = {*this, number, {buffers_ + number * receive_buffer_bytes, size}};
    }
    io_uring_cqe_seen(&ring_, cqe);
    handler(completion);
  }
}

io_uring_sqe& Ring::free_sqe() {
  if (!tuning_.batching) submit();
  while (io_uring_sq_space_left(&ring_) == 0) submit();
  return *io_uring_get_sqe(&ring_);
}

void Ring::wait() {
  // To wake a sleeping core takes far longer than to serve a request. Spinning keeps it awake.
  if (tuning_.spin > Duration::zero()) {
    const TimePoint give_up = Clock::now() + tuning_.spin;
    do {
      uring::check_enter(io_uring_submit_and_get_events(&ring_));
      if (io_uring_cq_ready(&ring_) > 0) return;
    } while (Clock::now() < give_up);
  }
  uring::check_enter(io_uring_submit_and_wait(&ring_, 1));
}

void Ring::provide(unsigned buffer) {
  io_uring_buf_ring_add(buffer_ring_, buffers_ + buffer * receive_buffer_bytes,
                        receive_buffer_bytes, buffer, io_uring_buf_ring_mask(buffer_count), 0);
  io_uring_buf_ring_advance(buffer_ring_, 1);
}

}  // namespace stage06
