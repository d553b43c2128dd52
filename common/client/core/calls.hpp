#pragma once

#include <deque>
#include <functional>

#include "client/core/inbox.hpp"
#include "client/core/outbox.hpp"
#include "net/clock.hpp"

namespace ladder::client {

/// A client's side of the protocol: which calls are open, and how each ends. It makes no system
/// call. Every request is tagged with its CallId, so a late reply is known for what it is.
class Calls {
 public:
  using Callback = std::function<void(Reply&)>;
  struct Ended {
    Reply reply;
    Callback done;
  };

  explicit Calls(Duration timeout) : timeout_(timeout) {}

  /// Opens a call and puts the start of its frame in `outbox`. The caller adds the body.
  CallId start(Outbox& outbox, std::size_t body_bytes, Callback done = {});

  /// The next call that `inbox` answers, or null. Throws Error if the connection is over.
  /// The result of this and of next_failed() is good until either is called again.
  Ended* next_answered(Inbox& inbox);
  /// The next call that expire() or fail_all() has ended, or null.
  Ended* next_failed();

  /// Fails the calls whose time is up.
  void expire(TimePoint now);
  /// Fails every open call, since its connection has gone.
  void fail_all(const Error& error);
  /// Throws Error if the connection is best given up, because of the calls that timed out.
  void check_worth_keeping(const Outbox& outbox) const;

  /// When the oldest open call times out, or `never`.
  TimePoint deadline() const { return calls_.empty() ? never : calls_.front().deadline; }
  /// Whether the broker may still hold a request of ours.
  bool outstanding() const { return open_ > 0 || abandoned_; }
  std::size_t unanswered() const { return open_ + failed_.size(); }

 private:
  struct Call {
    TimePoint deadline;
    std::size_t frame_bytes = 0;
    Callback done;
    bool open = true;
  };

  Callback close(Call& call);
  void fail_oldest(const Error& error);

  Duration timeout_;
  std::deque<Call> calls_;  // by id, from the oldest that is open
  CallId first_id_ = 0;
  std::size_t open_ = 0;
  std::size_t open_bytes_ = 0;
  bool abandoned_ = false;  // a call has timed out on this connection
  std::deque<Ended> failed_;
  Ended ended_;
};

}  // namespace ladder::client
