// Shows strace what passes through an io_uring, and the blocks of AIO that it cannot tell apart.
//
// Submissions and completions go through shared memory, where strace cannot see them. With this
// library in LD_PRELOAD, each call into liburing first comes here, and we look at both queues.
// The server itself has no tracing code.

#include <dlfcn.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <span>

// A definition must agree with liburing's declaration, which only newer versions mark noexcept.
#ifndef LIBURING_NOEXCEPT
#define LIBURING_NOEXCEPT
#endif

namespace {

// A write at a negative offset fails before it touches the descriptor. But strace prints it, in
// order among the thread's real calls, and says what the descriptor is.
template <typename... Fields>
void note(int fd, const char* format, Fields... fields) {
  const int saved_errno = errno;
  char text[64];
  const int size = std::snprintf(text, sizeof text, format, fields...);
  [[maybe_unused]] const ssize_t failed = pwrite(fd, text, size, -1);
  errno = saved_errno;
}

void note_submissions(const io_uring& ring) {
  for (unsigned i = ring.sq.sqe_head; i != ring.sq.sqe_tail; ++i) {
    const io_uring_sqe& entry = ring.sq.sqes[i & *ring.sq.kring_mask];
    // The flags that change what the request is: a multishot, or the update of a timeout.
    const unsigned kind =
        entry.opcode == IORING_OP_TIMEOUT_REMOVE ? entry.timeout_flags : entry.ioprio;
    note(entry.fd, "sqe %llx %u %u %u %u", entry.user_data, entry.opcode, kind, entry.len,
         entry.flags);
  }
}

// The server may take a completion that arrives just after we have looked. The entry stays in the
// ring's memory, so we keep a position of our own and note it next time, as "late".
void note_completions(const io_uring& ring, const char* word) {
  thread_local const io_uring* last_ring = nullptr;
  thread_local unsigned next = 0;
  if (last_ring != &ring) next = *ring.cq.khead;
  last_ring = &ring;
  for (; next != io_uring_smp_load_acquire(ring.cq.ktail); ++next) {
    const io_uring_cqe& entry = ring.cq.cqes[next & *ring.cq.kring_mask];
    note(-1, "%s %llx %d %u", word, entry.user_data, entry.res, entry.flags);
  }
}

enum class Submits { no, yes };

template <typename... Arguments>
int call_with_notes(const char* name, Submits submits, io_uring* ring, Arguments... arguments) {
  const auto real = reinterpret_cast<int (*)(io_uring*, Arguments...)>(dlsym(RTLD_NEXT, name));
  note_completions(*ring, "late");
  if (submits == Submits::yes) note_submissions(*ring);
  const int result = real(ring, arguments...);
  note_completions(*ring, "cqe");
  return result;
}

}  // namespace

int io_uring_submit(io_uring* ring) LIBURING_NOEXCEPT {
  return call_with_notes("io_uring_submit", Submits::yes, ring);
}

// Older liburing does not declare this one.
extern "C" int io_uring_submit_and_get_events(io_uring* ring) LIBURING_NOEXCEPT {
  return call_with_notes("io_uring_submit_and_get_events", Submits::yes, ring);
}

int io_uring_submit_and_wait(io_uring* ring, unsigned wait_nr) LIBURING_NOEXCEPT {
  return call_with_notes("io_uring_submit_and_wait", Submits::yes, ring, wait_nr);
}

// No stage calls the rest, but a reader's own server may. io_uring_wait_cqe() is inline, and comes
// to the first of them.
int __io_uring_get_cqe(io_uring* ring, io_uring_cqe** cqe_ptr, unsigned submit, unsigned wait_nr,
                       sigset_t* sigmask) LIBURING_NOEXCEPT {
  return call_with_notes("__io_uring_get_cqe", Submits::no, ring, cqe_ptr, submit, wait_nr,
                         sigmask);
}

int io_uring_wait_cqe_timeout(io_uring* ring, io_uring_cqe** cqe_ptr,
                              __kernel_timespec* ts) LIBURING_NOEXCEPT {
  return call_with_notes("io_uring_wait_cqe_timeout", Submits::no, ring, cqe_ptr, ts);
}

// liburing 2.1 does not declare this one.
extern "C" int io_uring_submit_and_wait_timeout(io_uring* ring, io_uring_cqe** cqe_ptr,
                                                unsigned wait_nr, __kernel_timespec* ts,
                                                sigset_t* sigmask) LIBURING_NOEXCEPT {
  return call_with_notes("io_uring_submit_and_wait_timeout", Submits::yes, ring, cqe_ptr, wait_nr,
                         ts, sigmask);
}

// strace does show libaio's blocks, and an event's `data` says whose result it is. A program that
// leaves `data` empty goes by the block's address instead, which strace leaves out.
extern "C" int io_submit(void* context, long count, iocb** blocks) {
  for (const iocb* block : std::span(blocks, std::max(count, 0L))) {
    if (block->aio_data != 0) continue;
    note(block->aio_fildes, "aio %p %u %llu", block, block->aio_lio_opcode, block->aio_nbytes);
  }
  const auto real = reinterpret_cast<decltype(&io_submit)>(dlsym(RTLD_NEXT, "io_submit"));
  return real(context, count, blocks);
}
