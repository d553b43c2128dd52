#pragma once

#include <unordered_map>

#include "aio.hpp"
#include "connection.hpp"
#include "net/accept_batch.hpp"
#include "net/deadlines.hpp"
#include "net/mailbox.hpp"

namespace stage04 {

/// A proactor: one thread that starts operations for its own connections, and waits for them to
/// complete. A connection stays with the thread that accepted it.
class Server {
 public:
  struct Options {
    std::size_t connections;  ///< This thread's share, for which its context needs room.
    bool direct;
  };

  Server(const Listener& listener, ConnectionLimit& limit, Service& service, Options options);

  /// Serves until SIGINT or SIGTERM, then until the last connection has ended.
  void run();

 private:
  void on_mail();
  void on_deadline(int fd);
  void accept();
  void add(Accepted accepted, Service& service);
  void connect_for(Connection& caller);
  void pause_accepting();
  void resume_accepting();
  void serve(int fd);
  void remove(int fd);
  void stop();
  bool has_room() const {
    return connections_.size() + limit_.outgoing_per_client() < options_.connections;
  }

  const Listener& listener_;
  ConnectionLimit& limit_;
  Service& service_;
  Options options_;

  Aio aio_;
  AioOperation listener_poll_{aio_, [this](long) { accept(); }};
  AioOperation mail_poll_{aio_, [this](long) { on_mail(); }};
  AioOperation stop_poll_{aio_, [this](long) { stop(); }};
  AcceptBatch batch_{listener_};
  Deadlines deadlines_;
  Mailbox woken_;
  std::unordered_map<int, std::unique_ptr<Connection>> connections_;
  bool stopping_ = false;
};

}  // namespace stage04
