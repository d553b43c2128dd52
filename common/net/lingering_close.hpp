#pragma once

#include <climits>

#include "net/session.hpp"

namespace ladder {

/// Decides when a socket whose output is complete may be closed.
///
/// A send only puts bytes into the kernel's buffer. If input is unread at close(), or comes after
/// it, TCP sends a reset and drops all that is still in that buffer. So we end our half, and keep
/// the socket open until the peer has acknowledged everything. The owner discards input meanwhile.
class LingeringClose {
 public:
  /// Calls shutdown(SHUT_WR) on `socket`, which it does not own.
  LingeringClose(int socket, const Ending& ending, TimePoint now);

  /// Whether the peer has all the output and its time to linger has passed, or it has stalled.
  /// In the second case, to close the socket will drop that output.
  bool is_over(TimePoint now);
  /// When to ask again. No event tells of an acknowledgement.
  TimePoint next_check() const { return next_check_; }

 private:
  int socket_;
  int unacknowledged_ = INT_MAX;
  Duration timeout_;
  TimePoint linger_until_;
  TimePoint last_progress_;
  TimePoint next_check_;
  Duration check_interval_ = std::chrono::milliseconds(20);
};

}  // namespace ladder
