#pragma once

#include <atomic>

#include "client/core/inbox.hpp"
#include "client/core/outbox.hpp"
#include "net/clock.hpp"

namespace ladder::client {

/// How long a worker that is stopping waits for the broker to take its last replies.
inline constexpr Duration parting_time = std::chrono::seconds(1);

/// A worker's side of the protocol: answers jobs, and says when to reconnect. It makes no system
/// call. One thread uses it, but any may call stop().
class Jobs {
 public:
  /// `options` must outlive it.
  Jobs(Function function, const Options& options);

  /// Answers the jobs in `inbox`. Returns true if it needs more input, and false if it broke off so
  /// that the replies can leave, or to stop. Throws Error if the connection is over.
  bool answer(Inbox& inbox, Outbox& outbox);

  /// Reports a new connection.
  void connected();
  /// Reports a failure to connect, or a connection's end, and returns when to try again. Throws
  /// `error` if the worker should give up.
  TimePoint failed(const Error& error);

  void stop() { stopping_ = true; }
  bool stopping() const { return stopping_; }

 private:
  void answer(Frame& job, Outbox& outbox);

  Function function_;
  const Options& options_;
  std::atomic<bool> stopping_ = false;
  bool may_retry_;
  TimePoint connected_at_ = never;
  Duration pause_{};
};

}  // namespace ladder::client
