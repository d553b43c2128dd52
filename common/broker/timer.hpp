#pragma once

#include "net/clock.hpp"

namespace ladder::broker {

/// Limits how long a condition may last. It reads no clock: a Session hears of progress without
/// being told the time, and learns the time in the next() that follows.
class Timer {
 public:
  /// Runs while `condition` holds, and returns whether it has now held for `limit`.
  bool expired(bool condition, Duration limit, TimePoint now) {
    if (!condition) {
      deadline_ = never;
    } else if (deadline_ == never) {
      deadline_ = now + limit;
    }
    return now >= deadline_;
  }

  /// Counts afresh from the next expired().
  void restart() { deadline_ = never; }

  TimePoint deadline() const { return deadline_; }

 private:
  TimePoint deadline_ = never;
};

}  // namespace ladder::broker
