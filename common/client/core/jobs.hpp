#pragma once

#include <atomic>

#include "client/core/frame_reader.hpp"
#include "client/core/output_queue.hpp"
#include "net/clock.hpp"

namespace ladder::client {

/// How long a worker that is stopping waits for the broker to take its last replies.
inline constexpr Duration stop_timeout = std::chrono::seconds(1);

/// A worker's last frame. It tells the broker that no unanswered job was started.
inline broker::FrameStart worker_goodbye() {
  return broker::FrameStart::goodbye(broker::Code::shutting_down, 0);
}

/// A worker's side of the protocol: answers jobs, and says when to reconnect. It makes no system
/// call. One thread uses it, but any may call stop().
class Jobs {
 public:
  /// `options` must outlive it.
  Jobs(Function function, const Options& options);

  /// Answers the next job in `reader`, or with Options::batch_replies as many as take 1 ms. Call it
  /// only once the earlier replies have been sent, since the function may crash or take long.
  /// Throws Error if the connection is over.
  void answer(FrameReader& reader, OutputQueue& queue);
  /// Whether a reply counts as sent only when the kernel has transmitted it. A crash with a job
  /// unread resets the connection, which discards what the socket's send buffer holds. With a
  /// window of 1 the next job itself shows that the reply has arrived.
  bool needs_empty_send_buffer() const { return options_.window > 1 && !options_.batch_replies; }

  /// Reports a new connection.
  void connected();
  /// Reports a failure to connect, or a connection's end, and returns when to try again. Throws
  /// `error` if the worker should give up.
  TimePoint failed(const Error& error);

  void stop() { stopping_ = true; }
  bool stopping() const { return stopping_; }

 private:
  void answer(Frame& job, OutputQueue& queue);

  Function function_;
  const Options& options_;
  std::atomic<bool> stopping_ = false;
  bool is_first_failure_ = true;
  bool may_retry_;
  TimePoint connected_at_ = never;
  Duration pause_{};
};

}  // namespace ladder::client
