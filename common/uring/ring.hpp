#pragma once

#include <liburing.h>
#include <sys/socket.h>

#include <list>
#include <memory>
#include <vector>

#include "uring/completion.hpp"

namespace ladder::uring {

class Handler;

/// Owns one io_uring, and hands each completion to the Handler that made the request.
///
/// One thread makes a Ring's requests and runs it. It needs Linux 5.15 and liburing 2.1.
class Ring {
 public:
  /// `entries` requests can go to the kernel in one call; it does not limit those in flight.
  /// Throws Unavailable, with the cause and a remedy, where io_uring is missing or blocked.
  explicit Ring(unsigned entries = 256);
  /// Cancels what is in flight and waits until the kernel has given back every buffer. No Handler
  /// is called. If the wait fails, the program ends, because no buffer is safe to free.
  ~Ring();  // NOLINT(bugprone-exception-escape)
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  /// Submits the new requests and waits for a completion, in one system call, then dispatches all
  /// that have come. A signal may end the wait before any has come. With nothing in flight it
  /// returns at once. If a Handler throws, the next call goes on with the remaining completions.
  void run_once();
  /// Runs until nothing is in flight.
  void run();

  /// The requests that are not yet dispatched, of all Handlers.
  std::size_t in_flight() const { return in_flight_.size(); }

 private:
  friend class Handler;

  // One request, from its making to its dispatch. Its address is the entry's user_data.
  struct Request {
    Operation operation{};
    Tag tag = 0;
    Handler* handler = nullptr;  // null if nobody wants the completion
    std::size_t index_in_handler = 0;
    std::list<Request>::iterator place;
    io_uring_sqe* entry = nullptr;
    int result = 0;
    Request* target = nullptr;  // of a cancel
    bool cancel_asked = false;  // a cancel names it as its target
    // What the kernel reads or writes.
    std::shared_ptr<const void> owner;
    msghdr message{};
    __kernel_timespec time{};
  };

  // Starts a request. The caller prepares its entry, then calls set_user_data().
  Request& begin(Operation operation);
  static void set_user_data(Request& request);
  // Asks the kernel to cancel `target`, and returns that new request.
  Request& cancel(Request* target);
  // If `completed` is a cancel that did not find its send, cancels that send again. Call it for
  // each completed request, before the record is reused.
  void repeat_missed_cancel(Request& completed);
  // Cancels `request` and drops its completion, but keeps its memory until that has come.
  void abandon(Request& request);

  io_uring_sqe* free_entry();
  void collect();
  void dispatch(Request& request);

  io_uring ring_{};
  // These are lists because a record must not move, and a splice between them allocates nothing.
  std::list<Request> in_flight_;
  std::list<Request> spare_;
  std::vector<Request*> completed_;
  std::size_t dispatched_ = 0;  // how many of `completed_`
};

}  // namespace ladder::uring
