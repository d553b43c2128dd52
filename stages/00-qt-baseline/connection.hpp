#pragma once

#include <QTcpSocket>
#include <memory>

#include "alarms.hpp"
#include "net/listener.hpp"
#include "net/socket_session.hpp"

namespace stage00 {

using namespace ladder;

/// Drives one Session from a QTcpSocket's signals, and deletes itself when the Session is over.
class Connection : public QObject {
 public:
  /// Takes over `socket`.
  Connection(QTcpSocket* socket, ConnectionLimit::Slot slot, Service& service, Alarms& alarms);

  /// Tells the Session that the server is shutting down.
  void stop();

 private:
  void serve();
  void receive();
  void send();
  qint64 flush();
  void close();

  ConnectionLimit::Slot slot_;
  std::unique_ptr<QTcpSocket> socket_;
  const int fd_;
  Alarms& alarms_;
  SocketSession session_;
  bool closed_ = false;
};

}  // namespace stage00
