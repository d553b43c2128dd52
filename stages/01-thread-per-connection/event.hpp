#pragma once

#include <condition_variable>
#include <mutex>

#include "net/clock.hpp"

namespace stage01 {

/// Lets any thread wake one other. A condition variable alone would forget a wake-up that came
/// just before the wait, so a flag remembers it.
class Event {
 public:
  void raise() {
    {
      const std::lock_guard lock(mutex_);
      raised_ = true;
    }
    changed_.notify_one();
  }

  /// Returns at `deadline`, or once raise() has been called since the last return.
  void wait_until(ladder::TimePoint deadline) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [this] { return raised_; });
    raised_ = false;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool raised_ = false;
};

}  // namespace stage01
