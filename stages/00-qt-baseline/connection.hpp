#pragma once

#include <QTcpSocket>
#include <functional>
#include <memory>

#include "alarms.hpp"
#include "net/listener.hpp"
#include "net/socket_session.hpp"

namespace stage00 {

using namespace ladder;

/// Qt closes the descriptor that it is given, so this gives it a copy. Null if that fails.
std::unique_ptr<QTcpSocket> socket_for_a_copy_of(int fd);

/// Drives one Session from a QTcpSocket's signals, and deletes itself when the Session is over.
class Connection : public QObject {
 public:
  /// Takes over `socket`. `accepted` may have a second descriptor for the same connection, which
  /// Qt cannot close. Only with that can we go on after a half-close, or tell a reset from a FIN.
  /// After each Step, it has `connect_for` start the connections that the Session has asked for.
  Connection(QTcpSocket* socket, Accepted accepted, Service& service, Alarms& alarms,
             std::function<void(Connection&)> connect_for);

  /// Tells the Session that the server is shutting down.
  void stop();
  /// The next connection that the Session has asked for, or null.
  std::unique_ptr<Outgoing> take_outgoing() { return session_.take_outgoing(); }

 private:
  void connect_signals();
  void serve();
  void receive();
  void send();
  qint64 flush();
  void on_disconnected();
  void go_on_sending();
  void close();

  ConnectionLimit::Slot slot_;
  Fd own_fd_;
  std::unique_ptr<QTcpSocket> socket_;
  const int fd_;
  Alarms& alarms_;
  const std::function<void(Connection&)> connect_for_;
  SocketSession session_;
  bool closed_ = false;
};

}  // namespace stage00
