#pragma once

#include <deque>
#include <functional>

#include "client/core/frame_reader.hpp"
#include "client/core/output_queue.hpp"
#include "net/clock.hpp"

namespace ladder::client {

/// A client's side of the protocol: which calls are open, and how each ends. It makes no system
/// call. Every request is tagged with its CallId, so a late reply can be recognised.
class Calls {
 public:
  using Callback = std::function<void(Reply&)>;
  struct Ended {
    Reply reply;
    Callback done;
  };

  explicit Calls(Duration timeout) : timeout_(timeout) {}

  /// Opens a call and puts the start of its frame in `queue`. The caller adds the body.
  CallId start(OutputQueue& queue, std::size_t body_bytes, Callback done = {});

  /// The next call that `reader` answers, or null. Throws Error if the connection is over.
  /// The result of this and of next_failed() is good until either is called again.
  Ended* next_answered(FrameReader& reader);
  /// The next call that expire() or fail_all() has ended, or null.
  Ended* next_failed();

  /// Fails the calls whose time is up.
  void expire(TimePoint now);
  /// Fails every open call, since its connection has gone.
  void fail_all(const Error& error);
  /// Throws Error if calls have timed out, and the connection should therefore be closed.
  void check_not_stalled(const OutputQueue& queue) const;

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
