#pragma once

#include <array>
#include <memory>

#include "app/stop_signal.hpp"
#include "net/file_piece.hpp"
#include "net/listener.hpp"
#include "net/socket_session.hpp"
#include "ring.hpp"

namespace stage05 {

using namespace ladder;

/// Drives one Session by starting operations and reporting their results. It never leaves its
/// thread. The kernel uses its buffers between calls, so they are members, not locals.
class Connection {
 public:
  Connection(Ring& ring, Accepted accepted, std::unique_ptr<Session> session);

  /// Reports a result to the Session. Call serve() next.
  void on_completion(const Completion& completion);
  /// Starts what the Session asks for. The Step says `close` only once nothing is in flight.
  Step serve();
  /// Tells the Session that the server is shutting down.
  void stop() { session_.stop(stop_signal_time()); }
  /// The next connection that the Session has asked for, or null.
  std::unique_ptr<Outgoing> take_outgoing() { return session_.take_outgoing(); }
  /// Gives up the socket, for the ring to close.
  Fd release_socket() { return std::move(socket_); }

 private:
  void receive();
  void on_received(long result);
  void send();
  void on_read(long result);
  void on_sent(long result);
  Step end_operations();

  Ring& ring_;
  ConnectionLimit::Slot slot_;
  Fd socket_;
  SocketSession session_;
  bool receiving_ = false;
  bool sending_ = false;
  bool shut_down_ = false;

  Output output_;  // what is left of the send under way
  msghdr message_{};
  FilePiece file_piece_;
  std::span<char> input_;
  std::array<char, receive_buffer_bytes> lent_;
};

}  // namespace stage05
