#include "net/tcp_state.hpp"

#include <linux/tcp.h>  // glibc's tcp_info lacks tcpi_bytes_received
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>

namespace ladder {

TcpState tcp_state(int socket, TimePoint now) {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) < 0) return {};

  const bool holds_output = info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0;
  // Both, since a dead peer is sent the same bytes again, and a stalled one answers probes.
  const std::chrono::milliseconds idle(std::max(info.tcpi_last_data_sent, info.tcpi_last_ack_recv));
  return {.bytes_received = info.tcpi_bytes_received,
          .packets_received = info.tcpi_segs_in,
          .holds_output = holds_output,
          .holds_unsent_output = info.tcpi_notsent_bytes > 0,
          // Probes of a full peer may be two minutes apart, so one that is lost does not count.
          .awaits_answer = info.tcpi_unacked > 0 || info.tcpi_probes > 1,
          .last_read = holds_output ? now - idle : now};
}

void drop_output_at_close(int socket) {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace ladder
