#pragma once

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <functional>

#include "event.hpp"
#include "locked.hpp"
#include "net/listener.hpp"
#include "net/socket_session.hpp"

namespace stage01 {

using namespace ladder;

/// Gets a thread out of a blocking call. The Server gives it a handler that does nothing.
inline constexpr int interrupt_signal = SIGURG;

/// Drives one Session with blocking calls, on a thread of its own.
class Connection {
 public:
  /// After each Step, it has `connect_for` start the connections that the Session has asked for.
  Connection(Accepted accepted, Service& service, const std::atomic<bool>& stopping,
             std::function<void(Connection&)> connect_for = {});

  /// The connection's thread. Returns when the Session is over.
  void serve();
  /// Asks the Session on behalf of a thread that may be blocked, and releases that thread if the
  /// Session is over or wants to send. Any thread may call it.
  void interrupt();
  /// The next connection that the Session has asked for, or null.
  std::unique_ptr<Outgoing> take_outgoing() { return session_->take_outgoing(); }

 private:
  Step next();
  void receive(TimePoint deadline);
  void send();
  void limit_receive_time(TimePoint deadline);

  // In duplex.cpp, which HTTP does not need.
  bool needs_duplex(const Step& step);
  void serve_duplex();
  void read_loop();
  void write_loop();
  void wake();
  void release_threads();

  ConnectionLimit::Slot slot_;
  Fd socket_;
  const std::atomic<bool>& stopping_;
  const std::function<void(Connection&)> connect_for_;
  std::atomic<pthread_t> receiver_{};  // the thread that calls recv(), once it has
  int receive_timeout_ms_ = -1;
  bool wanted_both_ = false;  // the last Step asked to receive and to send
  Event wake_reader_;
  Event wake_writer_;
  Locked<SocketSession> session_;  // never locked while a thread is blocked
};

}  // namespace stage01
