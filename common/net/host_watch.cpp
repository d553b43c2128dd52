#include "net/host_watch.hpp"

#include "net/tcp_state.hpp"

namespace ladder {

void HostWatch::start(TimePoint now) {
  if (!is_on()) next_check_ = now + check_interval;
}

bool HostWatch::finds_host_dead(int socket, TimePoint now) {
  if (now < next_check_) return false;
  const TcpState tcp = tcp_state(socket, now);
  next_check_ = tcp.holds_output ? now + check_interval : never;

  if (!tcp.awaits_answer) {
    silent_since_ = never;
    return false;
  }
  if (silent_since_ == never || tcp.packets_received != packets_received_) silent_since_ = now;
  packets_received_ = tcp.packets_received;
  return now - silent_since_ >= longest_silence;
}

}  // namespace ladder
