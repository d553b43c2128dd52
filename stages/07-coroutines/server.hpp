#pragma once

#include <unordered_map>

#include "connection.hpp"
#include "net/accept_batch.hpp"
#include "net/deadlines.hpp"
#include "net/mailbox.hpp"
#include "ring.hpp"

namespace stage07 {

/// A proactor: one thread that starts operations for its own connections, and waits for them to
/// complete. A connection stays with the thread that accepted it.
class Server {
 public:
  Server(Ring& ring, const Listener& listener, ConnectionLimit& limit, Service& service);

  /// Serves until SIGINT or SIGTERM, then until the last connection has ended.
  void run();

 private:
  void on_completion(const Completion& completion);
  void set_alarm();
  void on_mail();
  void on_deadline(int fd);
  void accept(const Completion& completion);
  void add(Accepted accepted, Service& service);
  void connect_for(Connection& caller);
  void pause_accepting();
  void resume_accepting();
  void serve(int fd);
  void follow(int fd, const Step& step);  // closes the connection, or notes its deadline
  void remove(int fd);
  void stop();

  const Listener& listener_;
  ConnectionLimit& limit_;
  Service& service_;

  Ring& ring_;
  AcceptBatch batch_{listener_};  // a slot for each accept in flight
  TimePoint alarm_ = never;       // of the timeout in flight
  __kernel_timespec alarm_time_{};
  Deadlines deadlines_;
  Mailbox woken_;
  std::unordered_map<int, std::unique_ptr<Connection>> connections_;
  bool stopping_ = false;
};

}  // namespace stage07
