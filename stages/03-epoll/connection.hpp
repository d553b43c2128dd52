#pragma once

#include <memory>

#include "app/stop_signal.hpp"
#include "net/listener.hpp"
#include "net/socket_session.hpp"

namespace stage03 {

using namespace ladder;

/// Drives one Session on a non-blocking socket. It never leaves its thread.
class Connection {
 public:
  Connection(Accepted accepted, std::unique_ptr<Session> session, bool use_sendfile);

  /// Does what can be done without blocking.
  void serve(std::uint32_t events);
  /// Tells the Session that the server is shutting down.
  void stop() { session_.stop(stop_signal_time()); }
  /// The next connection that the Session has asked for, or null.
  std::unique_ptr<Outgoing> take_outgoing() { return session_.take_outgoing(); }

  /// What the Session asked for at the end of serve().
  const Step& step() const { return step_; }
  /// The same, as events to wait for.
  std::uint32_t wanted_events() const;

 private:
  void receive();
  bool send();
  bool send_file(const Output& output);
  bool report(ssize_t sent, std::size_t offered);

  ConnectionLimit::Slot slot_;
  Fd socket_;
  SocketSession session_;
  Step step_{.receive = true};
  bool use_sendfile_;
};

}  // namespace stage03
