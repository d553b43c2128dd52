#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "connection.hpp"

namespace stage01 {

/// Accepts connections, and starts a thread for each. The kernel's scheduler does the waiting.
class Server {
 public:
  Server(const Listener& listener, ConnectionLimit& limit, Service& service);

  /// Serves until SIGINT or SIGTERM, then until the last connection has ended.
  void run();

 private:
  using Connections = std::list<Connection>;

  void accept();
  bool start(Connections::iterator connection);
  Connections::iterator add(Accepted accepted, Service& service);
  void connect_for(Connection& caller);
  void pause_accepting();
  void remove(Connections::iterator connection);
  void stop();

  const Listener& listener_;
  ConnectionLimit& limit_;
  Service& service_;

  std::mutex mutex_;  // guards connections_
  std::condition_variable removed_;
  Connections connections_;
  std::atomic<bool> stopping_ = false;
  Event stopped_;
  std::jthread stopper_;
};

}  // namespace stage01
