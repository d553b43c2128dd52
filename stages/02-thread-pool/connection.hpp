#pragma once

#include <memory>

#include "app/stop_signal.hpp"
#include "net/listener.hpp"
#include "net/socket_session.hpp"

namespace stage02 {

using namespace ladder;

/// Drives one Session on a non-blocking socket. One thread has it at a time.
class Connection {
 public:
  Connection(Accepted accepted, std::unique_ptr<Session> session);

  /// Notes what the socket is ready for, for the worker that calls serve().
  void set_ready(short events) { events_ = events; }
  /// Does what can be done without blocking.
  void serve();
  /// Tells the Session that the server is shutting down.
  void stop() { session_.stop(stop_signal_time()); }
  /// The next connection that the Session has asked for, or null.
  std::unique_ptr<Outgoing> take_outgoing() { return session_.take_outgoing(); }

  int fd() const { return socket_.get(); }
  /// What the Session asked for at the end of serve().
  const Step& step() const { return step_; }
  /// The same, as events to wait for.
  short wanted_events() const;
  /// False while poll() might report a hang-up again and again, with nothing for us to do.
  bool can_be_polled() const { return step_.receive || !session_.is_half_closed(); }

 private:
  void receive();
  bool send();
  bool report(ssize_t sent, std::size_t offered);

  ConnectionLimit::Slot slot_;
  Fd socket_;
  SocketSession session_;
  Step step_;
  short events_ = 0;
};

}  // namespace stage02
