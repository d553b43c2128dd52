#pragma once

#include <array>
#include <memory>

#include "net/listener.hpp"
#include "net/session.hpp"
#include "uring/handler.hpp"

namespace stage05 {

using namespace ladder;

/// Drives one Session by starting operations and reporting their results. It never leaves its
/// thread. The kernel uses its buffers between calls, so they are members, not locals.
class Connection : private uring::Handler, public std::enable_shared_from_this<Connection> {
 public:
  /// After each completion it calls `wake`, to have serve() called.
  Connection(uring::Ring& ring, Accepted accepted, std::unique_ptr<Session> session, Waker wake);

  /// Starts what the Session asks for. The Step says `close` only once nothing is in flight.
  Step serve();
  /// Tells the Session that the server is shutting down.
  void stop() { session_->stop(); }
  /// Gives up the socket, for the ring to close.
  Fd release_socket() { return std::move(socket_); }

 private:
  enum : uring::Tag { receive_tag, read_tag, send_tag, cancel_tag };

  void on_completion(uring::Completion& completion) override;
  Step next();
  void receive();
  void on_received(long result);
  void send();
  void on_read(long result);
  void on_sent(long result);
  Step close();
  bool receiving() const { return in_flight(receive_tag) > 0; }
  bool sending() const { return in_flight(read_tag) > 0 || in_flight(send_tag) > 0; }

  ConnectionLimit::Slot slot_;
  Fd socket_;
  std::unique_ptr<Session> session_;
  Waker wake_;
  bool closing_ = false;

  Output output_;  // what is left of the send under way
  std::unique_ptr<char[]> file_buffer_;
  std::span<char> input_;
  std::array<char, receive_buffer_bytes> lent_;
};

}  // namespace stage05
