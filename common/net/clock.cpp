#include "net/clock.hpp"

#include <algorithm>
#include <climits>

namespace ladder {

int milliseconds_until(TimePoint deadline, TimePoint now) {
  if (deadline == never) return -1;
  if (deadline <= now) return 0;
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(deadline - now);
  return static_cast<int>(std::min(wait, std::chrono::milliseconds(INT_MAX)).count());
}

}  // namespace ladder
