#pragma once

#include <unordered_map>

#include "connection.hpp"
#include "net/deadlines.hpp"
#include "net/mailbox.hpp"
#include "uring/handler.hpp"

namespace stage05 {

/// A proactor: one thread that starts operations for its own connections, and waits for them to
/// complete. A connection stays with the thread that accepted it.
class Server : private uring::Handler {
 public:
  /// Other handlers may share `ring`; run() turns it for them too.
  Server(uring::Ring& ring, const Listener& listener, ConnectionLimit& limit, Service& service);

  /// Serves until SIGINT or SIGTERM, then until the last connection has ended.
  void run();

 private:
  enum : uring::Tag { accept_tag, mail_tag, stop_tag, alarm_tag, cancel_tag, close_tag };

  void on_completion(uring::Completion& completion) override;
  void set_alarm();
  void on_mail();
  void on_deadline(int fd);
  void accept(uring::Completion& completion);
  void pause_accepting();
  void resume_accepting();
  void serve(int fd);
  void remove(int fd);
  void stop();

  const Listener& listener_;
  ConnectionLimit& limit_;
  Service& service_;

  uring::Ring& ring_;
  ConnectionLimit::Slot next_slot_;  // held while an accept is in flight
  TimePoint alarm_ = never;          // of the timeout in flight
  Deadlines deadlines_;
  Mailbox woken_;
  std::unordered_map<int, std::shared_ptr<Connection>> connections_;
  bool stopping_ = false;
};

}  // namespace stage05
