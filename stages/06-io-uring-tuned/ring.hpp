#pragma once

#include <liburing.h>

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string_view>

#include "net/clock.hpp"
#include "net/shortcuts.hpp"

namespace stage06 {

/// The ways to stop repeating work in the ring. Each can be turned off, to measure it.
struct Tuning {
  bool batching;       ///< As in stage 05, one system call submits all that the loop has queued.
  bool deferred_work;  ///< The kernel finishes operations in a batch, when we ask for completions.
  bool buffer_ring;    ///< We give the kernel buffers once, and it picks one when input comes.
  bool multishot;      ///< We submit a receive once, and it completes many times.

  // Off unless a flag asks for them. Each uses more CPU time, in order to wait less.
  ladder::Duration spin;  ///< How long we look for completions before we sleep.
  bool sqpoll;            ///< A kernel thread looks for submissions, in place of a system call.

  ladder::Shortcuts::Choice shortcuts;
};

/// What an operation is for. `mail` is the wait for a wake-up from another thread.
enum class Purpose : std::uint32_t { accept, mail, stop, alarm, ignored, receive, read, send };

/// Names an operation. It fits in the 64 bits of user_data, which the kernel copies from the
/// operation's SQE to its CQE, so we keep no record of our own.
struct Tag {
  Purpose purpose;
  int fd = -1;
};

class Ring;

/// Input in one of a Ring's buffers, or none. The Ring gets the buffer back when this is destroyed.
class SharedBuffer {
 public:
  SharedBuffer() = default;
  SharedBuffer(Ring& ring, unsigned number, std::string_view bytes)
      : ring_(&ring, GiveBack{number}), bytes_(bytes) {}

  std::string_view bytes() const { return bytes_; }

 private:
  struct GiveBack {
    unsigned number;
    void operator()(Ring* ring) const;
  };

  std::unique_ptr<Ring, GiveBack> ring_{nullptr, GiveBack{0}};
  std::string_view bytes_;
};

struct Completion {
  Tag tag;
  int result;  ///< What the system call would have returned, or minus its errno.
  bool more;   ///< The operation is a multishot, and is still in flight.
  SharedBuffer input;
};

/// Owns an io_uring and the receive buffers that its connections share. It needs Linux 6.1.
///
/// Whoever queues an operation keeps its memory until the last completion. The thread that calls
/// enable() is the only one that may use it.
class Ring {
 public:
  /// Throws Unavailable, with the cause and a remedy, where io_uring is too old or blocked.
  explicit Ring(const Tuning& tuning);
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  const Tuning& tuning() const { return tuning_; }
  void enable();

  /// Queues an operation. `prepare` is an io_uring_prep function. It gets the SQE and `arguments`.
  /// The caller may add flags to the SQE, until its next call on the Ring.
  template <typename Prepare, typename... Arguments>
  io_uring_sqe& queue(Tag tag, Prepare prepare, Arguments... arguments) {
    io_uring_sqe& sqe = free_sqe();
    prepare(&sqe, arguments...);
    sqe.user_data = std::bit_cast<std::uint64_t>(tag);
    return sqe;
  }
  /// A receive into whichever of the ring's buffers is free when input comes.
  void receive(int socket, bool multishot);
  /// These two post no completion unless they fail.
  void cancel(Tag target);
  void close(int fd);

  void submit();
  /// Submits, waits for a completion, and calls `handler` for each that has come.
  void run_once(const std::function<void(Completion&)>& handler);

 private:
  friend class SharedBuffer;

  void set_up_buffers();
  io_uring_sqe& free_sqe();
  void wait();
  void provide(unsigned buffer);

  const Tuning tuning_;
  // The buffer ring, and then its buffers. They must outlive the ring.
  std::unique_ptr<char, decltype(&std::free)> memory_{nullptr, std::free};
  io_uring_buf_ring* buffer_ring_ = nullptr;
  char* buffers_ = nullptr;
  io_uring ring_{};
  std::unique_ptr<io_uring, decltype(&io_uring_queue_exit)> ring_owner_;
};

}  // namespace stage06
