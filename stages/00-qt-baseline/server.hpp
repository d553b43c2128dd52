#pragma once

#include <QSocketNotifier>
#include <QTcpServer>
#include <cstdint>
#include <map>

#include "connection.hpp"
#include "net/accept_batch.hpp"

namespace stage00 {

/// Accepts connections. Qt's event loop does the waiting, and all runs on its thread.
class Server : public QObject {
 public:
  Server(const Listener& listener, ConnectionLimit& limit, Service& service);

  /// Serves until SIGINT or SIGTERM, then until the last connection has ended.
  void run();

 private:
  void accept();
  void add(QTcpSocket* socket, Accepted accepted, Service& service);
  void connect_for(Connection& caller);
  void pause_accepting();
  void resume_accepting();
  void remove(std::uint64_t number);
  void stop();
  void stop_connections_from(std::uint64_t number);

  const Listener& listener_;
  ConnectionLimit& limit_;
  Service& service_;

  QTcpServer acceptor_;
  QSocketNotifier stop_signal_;
  AcceptBatch batch_{listener_};
  Alarms alarms_;
  std::map<std::uint64_t, Connection*> connections_;  // in order of arrival; each deletes itself
  std::uint64_t arrivals_ = 0;
  bool stopping_ = false;
};

}  // namespace stage00
