#pragma once

#include <QTimer>
#include <functional>
#include <unordered_map>

#include "net/deadlines.hpp"

namespace stage00 {

using namespace ladder;

/// An alarm for each descriptor, all on one QTimer.
///
/// Qt keeps its timers in a list, and searches it whenever one starts or stops. With a timer for
/// each connection, every such change would cost time in proportion to their number.
class Alarms {
 public:
  Alarms();

  /// The event loop calls `callback` when the alarm of `fd` is due. `callback` may remove its own
  /// alarm.
  void add(int fd, std::function<void()> callback) { callbacks_[fd] = std::move(callback); }
  void remove(int fd);
  /// As in Deadlines, it may be due earlier.
  void no_later_than(int fd, TimePoint deadline);

 private:
  void call_those_due();
  void set_timer();

  std::unordered_map<int, std::function<void()>> callbacks_;
  Deadlines deadlines_;
  QTimer timer_;
  TimePoint timer_time_ = never;
};

}  // namespace stage00
