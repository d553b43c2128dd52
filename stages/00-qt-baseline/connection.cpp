#include "connection.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "app/stop_signal.hpp"
#include "net/file_piece.hpp"

namespace stage00 {
namespace {

// A fast reader of a large file would otherwise keep the loop from everyone else.
constexpr qint64 bytes_per_turn = 1024 * 1024;

}  // namespace

std::unique_ptr<QTcpSocket> socket_for_a_copy_of(int fd) {
  Fd copy(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
  auto socket = std::make_unique<QTcpSocket>();
  if (!copy || !socket->setSocketDescriptor(copy.get())) return nullptr;
  copy.release();
  return socket;
}

Connection::Connection(QTcpSocket* socket, Accepted accepted, Service& service, Alarms& alarms,
                       std::function<void(Connection&)> connect_for)
    : slot_(std::move(accepted.slot)),
      own_fd_(std::move(accepted.socket)),
      socket_(socket),
      fd_(own_fd_ ? own_fd_.get() : static_cast<int>(socket->socketDescriptor())),
      alarms_(alarms),
      connect_for_(std::move(connect_for)),
      // A queued call is safe from any thread, and Qt drops it if this object has gone by then.
      session_(fd_, service.open_session([this] {
        QMetaObject::invokeMethod(this, &Connection::serve, Qt::QueuedConnection);
      })) {
  socket_->setParent(nullptr);
  // Qt reads whether we want input or not. Without a bound there would be no backpressure.
  socket_->setReadBufferSize(4 * receive_buffer_bytes);
  connect_signals();

  alarms_.add(fd_, [this] { serve(); });
  serve();
}

void Connection::connect_signals() {
  connect(socket_.get(), &QTcpSocket::readyRead, this, &Connection::serve);
  connect(socket_.get(), &QTcpSocket::bytesWritten, this, [this](qint64 bytes) {
    session_.sent(bytes);
    serve();
  });
  connect(socket_.get(), &QTcpSocket::disconnected, this, &Connection::on_disconnected);
}

void Connection::stop() {
  session_.stop(stop_signal_time());
  serve();
}

void Connection::serve() {
  qint64 flushed = 0;
  for (Step step = session_.next(); !step.close; step = session_.next()) {
    if (step.receive && socket_->bytesAvailable() > 0) {
      receive();
    } else if (step.send && socket_->bytesToWrite() == 0) {
      send();  // Qt would take any amount. Waiting until it has none keeps its buffer small.
      if (flushed < bytes_per_turn) flushed += flush();
    } else {
      connect_for_(*this);
      return alarms_.no_later_than(fd_, step.deadline);
    }
  }
  connect_for_(*this);
  close();
}

void Connection::receive() {
  std::array<char, receive_buffer_bytes> lent;
  const std::span buffer = session_.input_buffer(lent);
  const qint64 got = socket_->read(buffer.data(), static_cast<qint64>(buffer.size()));
  if (got <= 0) return session_.close();
  session_.received({buffer.data(), static_cast<std::size_t>(got)});
}

void Connection::send() try {
  Output output = session_.output();
  FilePiece piece;
  if (!piece.read_into(output)) return session_.close();

  // Qt has no gathered write, so the pieces are joined, up to a bound.
  QByteArray bytes;
  for (const iovec& part : output.pieces()) {
    const std::size_t room = 2 * file_piece_bytes - bytes.size();
    bytes.append(static_cast<const char*>(part.iov_base),
                 static_cast<qsizetype>(std::min(part.iov_len, room)));
  }
  // This only queues them. The event loop sends them, in as many parts as it takes.
  if (socket_->write(bytes) < 0) session_.close();
} catch (const std::bad_alloc&) {
  session_.close();
}

// Sends what the socket takes now, and returns how much that was. The event loop might first find
// the end of input, and close the socket with the reply still queued.
qint64 Connection::flush() {
  const qint64 queued = socket_->bytesToWrite();
  const QSignalBlocker blocker(*socket_);  // or bytesWritten would call serve() inside serve()
  socket_->flush();
  if (socket_->state() != QTcpSocket::ConnectedState) {
    session_.close();
    return 0;
  }
  const qint64 sent = queued - socket_->bytesToWrite();
  session_.sent(sent);
  return sent;
}

// Qt closes its descriptor at the end of input, so nothing more can be sent through it: there is no
// half-close. But input may be left in Qt's buffer, and the Session gets that now or never.
void Connection::on_disconnected() {
  // A send has failed. Qt has dropped the input, so the Session must not take it to be whole.
  if (!socket_->isReadable()) return close();

  while (socket_->bytesAvailable() > 0) receive();
  if (socket_->error() != QAbstractSocket::RemoteHostClosedError) return close();
  session_.received({});
  own_fd_ ? go_on_sending() : close();
}

// Our own descriptor has kept the connection open, so a new QTcpSocket can send the rest.
void Connection::go_on_sending() {
  std::unique_ptr<QTcpSocket> sender = socket_for_a_copy_of(fd_);
  if (!sender) return close();
  // It must not find the end of input too. Qt does not read while its buffer is full.
  sender->setReadBufferSize(1);
  sender->ungetChar(0);

  socket_->disconnect(this);
  socket_.release()->deleteLater();
  socket_ = std::move(sender);
  connect_signals();
  serve();
}

void Connection::close() {
  // A queued call may bring us here again, when another connection has the descriptor's number.
  if (std::exchange(closed_, true)) return;
  alarms_.remove(fd_);
  session_.close();
  socket_->disconnect(this);
  socket_->abort();
  // Not `delete`: we may be inside one of the socket's signals.
  deleteLater();
}

}  // namespace stage00
