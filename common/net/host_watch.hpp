#pragma once

#include <cstdint>

#include "net/clock.hpp"

namespace ladder {

/// Finds a peer whose host has died while output was on its way to it.
///
/// TCP's keep-alive runs only while there is no such output, and TCP itself tries for about 15
/// minutes. TCP_USER_TIMEOUT would shorten that, but it also ends the connection of a peer that is
/// alive and does not read, and only the protocol knows how long such a peer may take.
class HostWatch {
 public:
  static constexpr Duration check_interval = std::chrono::seconds(30);
  /// With the time until the first check, this makes two minutes, as for keep-alive.
  static constexpr Duration longest_silence = std::chrono::seconds(90);

  /// There is output. The watch ends by itself, when the peer has acknowledged all of it.
  void start(TimePoint now);
  /// Asks the kernel, if a check is due. Call it at least every `check_interval` while is_on().
  bool finds_host_dead(int socket, TimePoint now);
  bool is_on() const { return next_check_ != never; }

 private:
  TimePoint next_check_ = never;
  TimePoint silent_since_ = never;
  std::uint32_t packets_received_ = 0;  // at the last check
};

}  // namespace ladder
