#pragma once

#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include "net/clock.hpp"

namespace ladder {

/// When an event loop must next look at each of its descriptors. For one thread.
///
/// A busy connection's deadline moves later with every request, and to sort it again each time
/// would be slow. So an alarm only ever moves earlier. It may then be due before the real deadline,
/// and the loop, finding nothing due, sets the next one.
class Deadlines {
 public:
  /// Makes sure that `fd` comes due at `deadline` or before.
  void no_later_than(int fd, TimePoint deadline);
  void forget(int fd);

  /// The first alarm, or `never`.
  TimePoint earliest() const { return by_time_.empty() ? never : by_time_.begin()->first; }
  /// Removes one alarm that is due by `now`, and returns its descriptor.
  std::optional<int> pop_due(TimePoint now);

 private:
  std::set<std::pair<TimePoint, int>> by_time_;
  std::unordered_map<int, TimePoint> by_fd_;
};

}  // namespace ladder
