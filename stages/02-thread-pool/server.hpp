#pragma once

#include <poll.h>

#include <unordered_map>

#include "connection.hpp"
#include "net/deadlines.hpp"
#include "net/mailbox.hpp"
#include "pool.hpp"

namespace stage02 {

/// The dispatcher: one thread that waits in poll() for every connection, and hands each that is
/// ready to the pool. A connection belongs to the dispatcher or to one worker, never to both.
class Server {
 public:
  Server(const Listener& listener, ConnectionLimit& limit, Service& service, std::size_t threads,
         std::unique_ptr<Queue<Connection*>> queue);

  /// Serves until SIGINT or SIGTERM, then until the last connection has ended.
  void run();

 private:
  struct Entry {
    std::unique_ptr<Connection> connection;
    bool with_worker = false;
    // A wake-up came while a worker had it, perhaps too late for that worker. So it goes again.
    bool woken = false;
  };

  void wait();
  void on_ready(int fd, short events);
  void on_deadline(int fd);
  void accept();
  void add(Accepted accepted, Service& service);
  void connect_for(Connection& caller);
  void pause_accepting();
  void resume_accepting();
  void serve(int fd, short events = 0);
  void take_back(int fd);
  void remove(int fd);
  void stop();

  const Listener& listener_;
  ConnectionLimit& limit_;
  Service& service_;

  std::vector<pollfd> watched_;
  Deadlines deadlines_;
  Mailbox woken_;
  Mailbox served_;
  std::unordered_map<int, Entry> connections_;
  bool accepting_ = false;
  bool stopping_ = false;
  Pool pool_;  // last, so that the workers end before what they use
};

}  // namespace stage02
