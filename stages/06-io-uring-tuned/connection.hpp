#pragma once

#include <memory>
#include <vector>

#include "net/listener.hpp"
#include "net/session.hpp"
#include "ring.hpp"

namespace stage06 {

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
  void stop() { session_->stop(); }
  /// Gives up the socket, for the ring to close.
  Fd release_socket() { return std::move(socket_); }

 private:
  Step next();
  void receive();
  void on_received(const Completion& completion);
  void send();
  void on_read(long result);
  void on_sent(long result);
  Step close();

  Ring& ring_;
  ConnectionLimit::Slot slot_;
  Fd socket_;
  std::unique_ptr<Session> session_;
  bool receiving_ = false;
  bool sending_ = false;
  bool closing_ = false;
  bool wants_input_ = true;
  int calm_receives_ = 0;  // in a row: small, and wanted

  Output output_;  // what is left of the send under way
  msghdr message_{};
  std::unique_ptr<char[]> file_buffer_;
  std::span<char> input_;   // empty if the ring picks the buffer
  std::vector<char> lent_;  // only without a buffer ring
};

}  // namespace stage06
