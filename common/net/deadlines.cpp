#include "net/deadlines.hpp"

namespace ladder {

void Deadlines::no_later_than(int fd, TimePoint deadline) {
  if (deadline == never) return;
  const auto [alarm, is_new] = by_fd_.try_emplace(fd, deadline);
  if (!is_new) {
    if (alarm->second <= deadline) return;
    by_time_.erase({alarm->second, fd});
    alarm->second = deadline;
  }
  by_time_.emplace(deadline, fd);
}

void Deadlines::forget(int fd) {
  const auto alarm = by_fd_.find(fd);
  if (alarm == by_fd_.end()) return;
  by_time_.erase({alarm->second, fd});
  by_fd_.erase(alarm);
}

std::optional<int> Deadlines::pop_due(TimePoint now) {
  if (by_time_.empty() || earliest() > now) return std::nullopt;
  const int fd = by_time_.begin()->second;
  forget(fd);
  return fd;
}

}  // namespace ladder
