#pragma once

#include <chrono>

namespace ladder {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using Duration = Clock::duration;

/// The deadline of something that may wait for ever.
inline constexpr TimePoint never = TimePoint::max();

/// The timeout argument of poll() and epoll_wait(): -1 for `never`, 0 for the past, and otherwise
/// rounded up, since a loop that wakes a little early would spin until the deadline.
int milliseconds_until(TimePoint deadline, TimePoint now = Clock::now());

}  // namespace ladder
