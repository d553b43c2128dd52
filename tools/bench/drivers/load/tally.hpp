#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>

#include "net/clock.hpp"

namespace ladder::load {

/// Times, kept whole so that their percentiles are exact.
class Samples {
 public:
  void add(Duration time);
  std::size_t size() const { return microseconds_.size(); }
  /// Members of a JSON object, such as `"PREFIXp99_us":1.5,`. A percentile is left out unless ten
  /// samples lie above it, since it would otherwise be one request's luck.
  std::string to_json(const std::string& prefix) const;

 private:
  std::deque<float> microseconds_;  // A vector would stall the run each time that it grew.
};

/// What one run has seen. Every request ends as right, refused, given up or unsent.
struct Tally {
  std::size_t due = 0;
  std::size_t sent = 0;
  std::size_t waited = 0;  ///< They were due while no connection was free.
  std::size_t right = 0;
  std::size_t right_in_time = 0;  ///< Those that count for the rate.
  std::size_t refused = 0;
  std::size_t gave_up = 0;
  std::size_t unsent = 0;

  /// From when each request was due. One with no reply has the time that it had waited by then.
  Samples usual;
  Samples slow;
  /// The least of those unfinished waits. A latency from here upward is only a lower bound.
  std::optional<Duration> cut_off;
  /// How late the generator noticed that each request was due.
  Samples lag;

  std::size_t looks = 0;        ///< At regular times, the requests under way are counted.
  std::size_t seen_in_all = 0;  ///< The sum of those counts.
  Duration length{};
  Duration elapsed{};  ///< With the wait for the last replies.
  Duration busy{};     ///< The part of that in which the generator had work.

  std::size_t under_way() const { return due - right - refused - gave_up - unsent; }
  std::string to_json() const;
};

}  // namespace ladder::load
