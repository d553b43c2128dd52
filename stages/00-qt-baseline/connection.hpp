#pragma once

#include <QTcpSocket>
#include <functional>
#include <memory>

#include "alarms.hpp"
#include "net/listener.hpp"
#include "net/socket_session.hpp"

namespace stage00 {

using namespace ladder;

/// Drives one Session from a QTcpSocket's signals, and deletes itself when the Session is over.
class Connection : public QObject {
 public:
  /// Takes over `socket`. For an outgoing connection, that has a copy of the descriptor in
  /// `accepted`; for a client, `accepted` has only the slot. After each Step, it has `connect_for`
  /// start the connections that the Session has asked for.
  Connection(QTcpSocket* socket, Accepted accepted, Service& service, Alarms& alarms,
             std::function<void(Connection&)> connect_for);

  /// Tells the Session that the server is shutting down.
  void stop();
  /// The next connection that the Session has asked for, or null.
  std::unique_ptr<Outgoing> take_outgoing() { return session_.take_outgoing(); }

 private:
  void serve();
  void receive();
  void send();
  qint64 flush();
  void on_disconnected();
  void close();

  ConnectionLimit::Slot slot_;
  Fd original_;
  std::unique_ptr<QTcpSocket> socket_;
  const int fd_;
  Alarms& alarms_;
  const std::function<void(Connection&)> connect_for_;
  SocketSession session_;
  bool closed_ = false;
};

}  // namespace stage00
