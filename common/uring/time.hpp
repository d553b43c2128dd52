#pragma once

#include <liburing.h>

#include <algorithm>

#include "net/clock.hpp"

namespace ladder::uring {

/// A deadline as IORING_TIMEOUT_ABS takes it. Both count on CLOCK_MONOTONIC.
inline __kernel_timespec kernel_time(TimePoint deadline) {
  const std::chrono::nanoseconds time = std::max(deadline, TimePoint{}).time_since_epoch();
  return {time.count() / std::nano::den, time.count() % std::nano::den};
}

}  // namespace ladder::uring
