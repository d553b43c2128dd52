#include "alarms.hpp"

namespace stage00 {

Alarms::Alarms() {
  timer_.setSingleShot(true);
  timer_.setTimerType(Qt::PreciseTimer);
  QObject::connect(&timer_, &QTimer::timeout, [this] { call_those_due(); });
}

void Alarms::remove(int fd) {
  deadlines_.forget(fd);
  callbacks_.erase(fd);
}

void Alarms::no_later_than(int fd, TimePoint deadline) {
  deadlines_.no_later_than(fd, deadline);
  set_timer();
}

void Alarms::call_those_due() {
  const TimePoint now = Clock::now();
  while (const std::optional fd = deadlines_.pop_due(now)) {
    const std::function callback = callbacks_.at(*fd);  // a copy, since it may remove itself
    callback();
  }
  timer_time_ = never;
  set_timer();
}

void Alarms::set_timer() {
  if (deadlines_.earliest() >= timer_time_) return;
  timer_time_ = deadlines_.earliest();
  timer_.start(milliseconds_until(timer_time_));
}

}  // namespace stage00
