#include "connection.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "net/socket.hpp"

namespace stage00 {

Connection::Connection(QTcpSocket* socket, ConnectionLimit::Slot slot, Service& service)
    : slot_(std::move(slot)), socket_(socket) {
  // A queued call is safe from any thread, and Qt drops it if this object has gone by then.
  session_ = service.open_session(
      [this] { QMetaObject::invokeMethod(this, &Connection::serve, Qt::QueuedConnection); });

  socket_->setParent(nullptr);
  // Qt reads whether we want input or not. Without a bound there would be no back-pressure.
  socket_->setReadBufferSize(4 * receive_buffer_bytes);
  connect(socket, &QTcpSocket::readyRead, this, &Connection::serve);
  connect(socket, &QTcpSocket::bytesWritten, this, [this](qint64 bytes) {
    session_->sent(bytes);
    serve();
  });
  // This also comes at end of input, when Qt has already closed the socket: no half-close.
  connect(socket, &QTcpSocket::disconnected, this, &Connection::close);

  alarm_.setSingleShot(true);
  alarm_.setTimerType(Qt::PreciseTimer);
  connect(&alarm_, &QTimer::timeout, this, &Connection::serve);
  serve();
}

void Connection::stop() {
  session_->stop();
  serve();
}

void Connection::serve() {
  Step step = next();
  while (step.receive && socket_->bytesAvailable() > 0) {
    receive();
    step = next();
  }
  // Qt would take any amount. Waiting until it has none keeps its buffer small.
  if (step.send && socket_->bytesToWrite() == 0) send();

  if (!step.close && !step.receive && !step.send) {
    // Once its buffer is full Qt stops watching the socket, and would miss a reset.
    if (was_reset(static_cast<int>(socket_->socketDescriptor()))) return close();
    step.deadline = std::min(step.deadline, Clock::now() + reset_check_interval);
  }
  if (step.close) return close();
  set_alarm(step.deadline);
}

Step Connection::next() {
  const Step step = session_->next();
  if (step.end_output) ::shutdown(static_cast<int>(socket_->socketDescriptor()), SHUT_WR);
  return step;
}

void Connection::receive() {
  std::array<char, receive_buffer_bytes> lent;
  const std::span buffer = session_->input_buffer(lent);
  const qint64 got = socket_->read(buffer.data(), static_cast<qint64>(buffer.size()));
  if (got <= 0) return session_->close();
  session_->received({buffer.data(), static_cast<std::size_t>(got)});
}

void Connection::send() {
  std::array<char, file_piece_bytes> buffer;
  Output output = session_->output();
  if (!read_file_piece(output, buffer)) return close();

  // Qt has no gathered write, so the pieces are joined, up to a bound.
  QByteArray bytes;
  for (const iovec& piece : output.pieces()) {
    const std::size_t room = 2 * file_piece_bytes - bytes.size();
    bytes.append(static_cast<const char*>(piece.iov_base),
                 static_cast<qsizetype>(std::min(piece.iov_len, room)));
  }
  // This only queues them. The event loop sends them, in as many parts as it takes.
  if (socket_->write(bytes) < 0) close();
}

void Connection::set_alarm(TimePoint deadline) {
  // To start a timer searches Qt's list of them all, and an alarm that rings early does no harm.
  if (deadline == never || (alarm_.isActive() && alarm_time_ <= deadline)) return;
  alarm_time_ = deadline;
  alarm_.start(milliseconds_until(deadline));
}

void Connection::close() {
  session_->close();
  socket_->disconnect(this);
  socket_->abort();
  // Not `delete`: we may be inside one of the socket's signals.
  deleteLater();
}

}  // namespace stage00
