#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "event.hpp"
#include "net/listener.hpp"
#include "net/session.hpp"

namespace stage01 {

using namespace ladder;

/// Drives one Session with blocking calls. A thread blocked in recv() cannot be told that there is
/// something to send, so a Session that can be woken gets a second thread, which does the sending.
class Connection {
 public:
  Connection(Accepted accepted, Service& service);

  /// The connection's thread. Returns when the Session is over.
  void serve();
  /// Tells the Session that the server is shutting down. Any thread may call it.
  void stop();

 private:
  void serve_with_writer();
  void read_loop();
  void write_loop();
  Step next();
  void receive(TimePoint deadline);
  void send();
  void close();

  ConnectionLimit::Slot slot_;
  Fd socket_;
  int receive_timeout_ms_ = -1;
  Event wake_reader_;
  Event wake_writer_;
  std::mutex mutex_;  // held for each call on the Session, never while blocked
  std::unique_ptr<Session> session_;
};

}  // namespace stage01
