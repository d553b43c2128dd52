#include "broker/timer.hpp"

#include <algorithm>

namespace ladder::broker {
namespace {

Duration limit_of(Wait wait, const Settings& settings) {
  switch (wait) {
    case Wait::silence:
      return std::chrono::milliseconds(50);
    case Wait::peer_to_read_goodbye:
      return linger_time;
    case Wait::oldest_job:
      return settings.job_timeout;
    case Wait::jobs_at_shutdown:
      return stop_time - std::chrono::seconds(1);  // the rest is for the goodbye
    default:
      return settings.timeout;
  }
}

bool is_for_peer_to_send(Wait wait) {
  return wait == Wait::hello || wait == Wait::rest_of_frame || wait == Wait::silence ||
         wait == Wait::oldest_job;
}

}  // namespace

Wait Timer::update(const Waits& waits, const Settings& settings, TimePoint now,
                   bool input_waiting) {
  Wait expired = Wait::none;
  for (std::size_t sort = 0; sort < waits.size(); ++sort) {
    if (waits[sort] == Wait::none) {
      deadlines_[sort] = never;
    } else if (waits[sort] != waits_[sort]) {
      deadlines_[sort] = now + limit_of(waits[sort], settings);
    }
    if (input_waiting && is_for_peer_to_send(waits[sort])) continue;
    if (now >= deadlines_[sort]) expired = waits[sort];
  }
  waits_ = waits;
  return expired;
}

void Timer::count_from(Wait wait, const Settings& settings, TimePoint when) {
  for (std::size_t sort = 0; sort < waits_.size(); ++sort) {
    if (waits_[sort] != wait) continue;
    deadlines_[sort] = std::max(deadlines_[sort], when + limit_of(wait, settings));
  }
}

TimePoint Timer::deadline() const {
  return std::ranges::min(deadlines_);
}

}  // namespace ladder::broker
