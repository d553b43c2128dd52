#pragma once

#include <array>
#include <memory>

#include "aio.hpp"
#include "app/stop_signal.hpp"
#include "file_buffer.hpp"
#include "net/listener.hpp"
#include "net/socket_session.hpp"

namespace stage04 {

using namespace ladder;

/// Drives one Session by starting operations and reporting their results. It never leaves its
/// thread. The kernel uses its buffers between calls, so they are members, not locals.
class Connection {
 public:
  /// After each completion it calls `wake`, to have serve() called.
  Connection(Aio& aio, Accepted accepted, std::unique_ptr<Session> session, Waker wake,
             bool direct);

  /// Starts what the Session asks for. The Step says `close` only once nothing is in flight.
  Step serve();
  /// Tells the Session that the server is shutting down.
  void stop() { session_.stop(stop_signal_time()); }
  /// The next connection that the Session has asked for, or null.
  std::unique_ptr<Outgoing> take_outgoing() { return session_.take_outgoing(); }

 private:
  void receive();
  void on_received(long result);
  void send();
  void on_read(long result);
  void on_sent(long result);
  Step end_operations();
  bool receiving() const { return receive_.in_flight(); }
  bool sending() const { return read_.in_flight() || send_.in_flight(); }

  ConnectionLimit::Slot slot_;
  Fd socket_;
  SocketSession session_;
  Waker wake_;
  const bool direct_;
  AioOperation receive_;
  AioOperation read_;
  AioOperation send_;
  bool shut_down_ = false;

  Output output_;  // what is left of the send under way
  FileBuffer file_buffer_;
  std::span<char> input_;
  std::array<char, receive_buffer_bytes> lent_;
};

}  // namespace stage04
