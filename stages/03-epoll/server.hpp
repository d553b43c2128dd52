#pragma once

#include <unordered_map>

#include "connection.hpp"
#include "epoll.hpp"
#include "net/accept_batch.hpp"
#include "net/deadlines.hpp"
#include "net/mailbox.hpp"

namespace stage03 {

/// A reactor: one thread that waits in epoll for its own connections, and serves each that is
/// ready. A connection stays with the thread that accepted it.
class Server {
 public:
  struct Options {
    bool exclusive;   ///< A new connection wakes one waiting thread, not all.
    bool take_turns;  ///< After accepting, let the other threads go first.
    bool use_sendfile;
  };

  Server(const Listener& listener, ConnectionLimit& limit, Service& service, Options options);

  /// Serves until SIGINT or SIGTERM, then until the last connection has ended.
  void run();

 private:
  void on_ready(int fd, std::uint32_t events);
  void on_deadline(int fd);
  void accept_share();
  bool accept();
  bool add(Accepted accepted, Service& service);
  void connect_for(Connection& caller);
  void pause_accepting();
  void resume_accepting();
  void unwatch_listener();
  void serve(int fd, std::uint32_t events = 0);
  void remove(int fd);
  void stop();

  const Listener& listener_;
  ConnectionLimit& limit_;
  Service& service_;
  const Options options_;

  Epoll epoll_;
  AcceptBatch batch_{listener_};
  Deadlines deadlines_;
  Mailbox woken_;
  std::unordered_map<int, std::unique_ptr<Connection>> connections_;
  bool accepting_ = false;
  bool stopping_ = false;
};

}  // namespace stage03
