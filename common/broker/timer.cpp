#include "broker/timer.hpp"

#include <algorithm>

namespace ladder::broker {
namespace {

Duration limit_of(Wait wait, const Settings& settings) {
  switch (wait) {
    case Wait::no_more_input:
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
  return wait == Wait::hello || wait == Wait::rest_of_frame || wait == Wait::no_more_input ||
         wait == Wait::oldest_job;
}

}  // namespace

Wait Timer::update(const Waits& waits, const Settings& settings, TimePoint now,
                   bool input_waiting) {
  Wait expired = Wait::none;
  for (std::size_t slot = 0; slot < waits.size(); ++slot) {
    if (waits[slot] == Wait::none) {
      deadlines_[slot] = never;
    } else if (waits[slot] != waits_[slot]) {
      deadlines_[slot] = now + limit_of(waits[slot], settings);
    }
    if (input_waiting && is_for_peer_to_send(waits[slot])) continue;
    if (now >= deadlines_[slot]) expired = waits[slot];
  }
  waits_ = waits;
  return expired;
}

void Timer::count_from(Wait wait, const Settings& settings, TimePoint when) {
  for (std::size_t slot = 0; slot < waits_.size(); ++slot) {
    if (waits_[slot] != wait) continue;
    deadlines_[slot] = std::max(deadlines_[slot], when + limit_of(wait, settings));
  }
}

TimePoint Timer::deadline() const {
  return std::ranges::min(deadlines_);
}

}  // namespace ladder::broker
