#pragma once

#include <array>
#include <cstdint>

#include "broker/service.hpp"
#include "net/clock.hpp"

namespace ladder::broker {

/// Something that a connection waits for, but only for a limited time.
enum class Wait : std::uint8_t {
  none,
  // For input:
  hello,
  rest_of_frame,
  no_more_input,  ///< A short time with no input, after the goodbye at shutdown.
  // For output:
  peer_to_read,
  peer_to_read_goodbye,
  // For work:
  oldest_job,        ///< Of a worker.
  last_replies,      ///< For a client whose input has ended.
  jobs_at_shutdown,  ///< Those that are already with a worker.
};

/// A connection has at most one Wait of each sort: input, output and work.
using Waits = std::array<Wait, 3>;

/// Times a connection's Waits. It reads no clock: a Session hears of progress without being told
/// the time, and learns the time in the next() that follows.
class Timer {
 public:
  /// Starts to time each Wait that is new since the last call. Returns one that has lasted too
  /// long, or Wait::none. With `input_waiting`, no Wait that the peer's input could end has.
  Wait update(const Waits& waits, const Settings& settings, TimePoint now, bool input_waiting);
  /// Reports progress that came earlier: if `wait` is being timed, its time counts from `when`.
  void count_from(Wait wait, const Settings& settings, TimePoint when);
  /// Reports progress: if `wait` is being timed, its time starts again at the next update().
  void restart(Wait wait) {
    for (Wait& timed : waits_) {
      if (timed == wait) timed = Wait::none;
    }
  }
  /// When the next Wait will have lasted too long, as of the last update().
  TimePoint deadline() const;

 private:
  Waits waits_{};
  std::array<TimePoint, 3> deadlines_{never, never, never};
};

}  // namespace ladder::broker
