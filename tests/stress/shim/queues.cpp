// The same faults for AIO and io_uring, made by editing requests on their way to the kernel, and
// queues that are full.

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/socket.h>

#include <cerrno>

#include "shim.hpp"

#if __has_include(<liburing.h>)
#include <liburing.h>
#endif

namespace ladder::stress {
namespace {

template <typename Target>
const Target& at_address(std::uint64_t address) {
  return *reinterpret_cast<const Target*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// A gathered write is cut by making it a plain write of the start of its first piece.
template <typename Address, typename Size>
bool cut_first_piece(const iovec& first, Address& address, Size& size) {
  const std::size_t shorter = shortened(first.iov_len, board().short_send);
  if (shorter == first.iov_len) return false;
  address = reinterpret_cast<std::uintptr_t>(first.iov_base);
  size = shorter;
  return true;
}

void shorten(iocb& block) {
  const int fd = static_cast<int>(block.aio_fildes);
  if (block.aio_lio_opcode == IOCB_CMD_PWRITEV) {
    if (cut_first_piece(at_address<iovec>(block.aio_buf), block.aio_buf, block.aio_nbytes)) {
      block.aio_lio_opcode = IOCB_CMD_PWRITE;
    }
  } else if (block.aio_lio_opcode == IOCB_CMD_PREAD && board().short_receive.percent > 0) {
    if ((::fcntl(fd, F_GETFL) & O_DIRECT) != 0) return;  // It takes only whole blocks.
    Fault& fault = is_socket(fd) ? board().short_receive : board().short_file_read;
    block.aio_nbytes = shortened(block.aio_nbytes, fault);
  }
}

}  // namespace

// As libaio has them, but with the kernel's own types. They return a negated errno.
extern "C" int io_submit(aio_context_t context, long count, iocb** blocks) {
  if (strikes(board().refused_submission)) return -EAGAIN;
  count = static_cast<long>(shortened(count, board().refused_submission));
  for (long i = 0; i < count; ++i) shorten(*blocks[i]);
  return REAL(io_submit)(context, count, blocks);
}

extern "C" int io_getevents(aio_context_t context, long least, long most, io_event* events,
                            timespec* timeout) {
  if (strikes(board().interruption)) return -EINTR;
  return REAL(io_getevents)(context, least, most, events, timeout);
}

}  // namespace ladder::stress

#if __has_include(<liburing.h>)

namespace {

using namespace ladder::stress;

void shorten_entry(io_uring_sqe& entry) {
  if (entry.opcode == IORING_OP_SENDMSG) {
    if (cut_first_piece(*at_address<msghdr>(entry.addr).msg_iov, entry.addr, entry.len)) {
      entry.opcode = IORING_OP_SEND;
    }
  } else if (entry.opcode == IORING_OP_READ) {
    entry.len = shortened(entry.len, board().short_file_read);
  } else if (entry.opcode == IORING_OP_RECV && entry.ioprio == 0) {  // Not a multishot.
    // No length means the whole of a buffer that the kernel chooses, which is at least this large.
    const std::size_t size = entry.len == 0 ? 4096 : entry.len;
    const std::size_t shorter = shortened(size, board().short_receive);
    if (shorter < size) entry.len = shorter;
  }
}

// Returns the error with which a submission is to fail, or 0.
int before_submission(io_uring& ring) {
  if (io_uring_sq_space_left(&ring) == 0) ++board().full_rings;
  if (strikes(board().interruption)) return -EINTR;
  if (strikes(board().refused_submission)) {
    return board().refused_submission.fired % 2 == 0 ? -EAGAIN : -EBUSY;
  }
  for (unsigned i = ring.sq.sqe_head; i != ring.sq.sqe_tail; ++i) {
    shorten_entry(ring.sq.sqes[i & *ring.sq.kring_mask]);
  }
  return 0;
}

unsigned ring_size(unsigned wanted) {
  return board().ring_entries == 0 ? wanted : board().ring_entries.load();
}

}  // namespace

int io_uring_queue_init(unsigned entries, io_uring* ring, unsigned flags) {
  return REAL(io_uring_queue_init)(ring_size(entries), ring, flags);
}

int io_uring_queue_init_params(unsigned entries, io_uring* ring, io_uring_params* parameters) {
  return REAL(io_uring_queue_init_params)(ring_size(entries), ring, parameters);
}

int io_uring_submit(io_uring* ring) {
  const int error = before_submission(*ring);
  return error != 0 ? error : REAL(io_uring_submit)(ring);
}

int io_uring_submit_and_wait(io_uring* ring, unsigned wait_nr) {
  const int error = before_submission(*ring);
  return error != 0 ? error : REAL(io_uring_submit_and_wait)(ring, wait_nr);
}

// Older liburing does not declare this one.
extern "C" int io_uring_submit_and_get_events(io_uring* ring) {
  const int error = before_submission(*ring);
  return error != 0 ? error : REAL(io_uring_submit_and_get_events)(ring);
}

#endif
