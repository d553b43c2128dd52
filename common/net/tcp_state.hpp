#pragma once

#include <cstdint>

#include "net/clock.hpp"

namespace ladder {

/// What the kernel knows of a connection, and no receive or send tells.
struct TcpState {
  /// All that has arrived, whether or not it has been read. The end of input counts as one byte.
  std::uint64_t bytes_received = 0;
  std::uint32_t packets_received = 0;
  /// The kernel has output that the peer has not acknowledged.
  bool holds_output = false;
  /// Some of that has not even been sent, because the peer has no room for it.
  bool holds_unsent_output = false;
  /// The kernel has sent something, and the peer's host has yet to answer.
  bool awaits_answer = false;
  /// When the peer last took bytes. If it has taken all that there is, that counts as now.
  TimePoint last_read = TimePoint::min();
  /// For an outgoing connection: the peer has acknowledged our SYN, so the connection was made.
  bool was_answered = false;
  /// The kernel is done with the connection: it was reset, it failed, or both sides have ended it.
  bool is_closed = false;
};

/// One getsockopt(TCP_INFO). A socket that is not one of TCP gives the values above.
TcpState tcp_state(int socket, TimePoint now);

/// Makes close() send a reset and drop the output that the kernel holds. After an ordinary close()
/// the kernel keeps that output for minutes, if the peer does not read it.
void drop_output_at_close(int socket);
/// Sends that reset now, or stops a connect, and ends every wait on the socket with an error.
void reset_connection(int socket);

}  // namespace ladder
