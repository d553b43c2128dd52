#include "net/tcp_state.hpp"

#include <linux/tcp.h>  // glibc's tcp_info lacks tcpi_bytes_received
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <tuple>

namespace ladder {
namespace {

constexpr int closed_state = 7;  // TCP_CLOSE, from a header that cannot go with linux/tcp.h

}  // namespace

TcpState tcp_state(int socket, TimePoint now) {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) < 0) return {};

  const bool holds_output = info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0;
  // Progress needs both a send and an acknowledgement, so we take the older of the two. A dead peer
  // is still sent the same bytes again, and a peer that does not read still acknowledges probes.
  const std::chrono::milliseconds idle(std::max(info.tcpi_last_data_sent, info.tcpi_last_ack_recv));
  return {.bytes_received = info.tcpi_bytes_received,
          .packets_received = info.tcpi_segs_in,
          .holds_output = holds_output,
          .holds_unsent_output = info.tcpi_notsent_bytes > 0,
          // Probes of a full peer may be two minutes apart, so one that is lost does not count.
          .awaits_answer = info.tcpi_unacked > 0 || info.tcpi_probes > 1,
          .last_read = holds_output ? now - idle : now,
          .was_answered = info.tcpi_bytes_acked > 0,  // TCP counts a SYN as a byte
          .is_closed = info.tcpi_state == closed_state};
}

void drop_output_at_close(int socket) {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

// close() would be too late. A stage with an operation in flight first calls shutdown(), and the
// peer would take that FIN for an orderly end. To connect to AF_UNSPEC dissolves a connection.
void reset_connection(int socket) {
  drop_output_at_close(socket);  // in case the kernel refuses the next call
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  std::ignore = ::connect(socket, &nowhere, sizeof nowhere);
}

}  // namespace ladder
