#pragma once

#include <liburing.h>

#include <bit>
#include <cstdint>
#include <functional>
#include <memory>

namespace stage07 {

/// What an operation is for. `mail` is the wait for a wake-up from another thread.
enum class Purpose : std::uint32_t { accept, mail, stop, alarm, ignored, receive, read, send };

/// Names an operation. It fits in the 64 bits of user_data, which the kernel copies from the
/// operation's SQE to its CQE, so we keep no record of our own.
struct Tag {
  Purpose purpose;
  int fd = -1;
};

struct Completion {
  Tag tag;
  int result;  ///< What the system call would have returned, or minus its errno.
};

/// Owns an io_uring: two queues in memory that we share with the kernel. We put each operation into
/// a submission queue entry (SQE), and get its result in a completion queue entry (CQE). It needs
/// Linux 5.15.
///
/// Whoever queues an operation keeps its memory until the completion. For one thread.
class Ring {
 public:
  /// Throws Unavailable, with the cause and a remedy, where io_uring is too old or blocked.
  Ring();
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  /// Queues an operation. `prepare` is an io_uring_prep function. It gets the SQE and `arguments`.
  template <typename Prepare, typename... Arguments>
  void queue(Tag tag, Prepare prepare, Arguments... arguments) {
    io_uring_sqe& sqe = free_sqe();
    prepare(&sqe, arguments...);
    sqe.user_data = std::bit_cast<std::uint64_t>(tag);
  }
  void close(int fd);

  void submit();
  /// Submits, waits for a completion, and calls `handler` for each that has come.
  void run_once(const std::function<void(const Completion&)>& handler);

 private:
  io_uring_sqe& free_sqe();
  void wait();

  io_uring ring_{};
  std::unique_ptr<io_uring, decltype(&io_uring_queue_exit)> ring_owner_;
};

}  // namespace stage07
