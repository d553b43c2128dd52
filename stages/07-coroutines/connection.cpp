#include "connection.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include "net/socket.hpp"

namespace stage07 {

Task Connection::serve() {
  for (Step step = next(); !step.close; step = next()) {
    if (is_duplex()) co_return co_await serve_duplex();
    if (step.send) {
      co_await send();
    } else if (step.receive) {
      co_await receive();
    } else {
      co_await wake_reader_.wait();
    }
  }
}

Step Connection::next() {
  step_ = session_.next();
  return step_;
}

Task Connection::receive() {
  const std::span buffer = session_.input_buffer(lent_);
  const int got = co_await async_recv(buffer);
  if (got < 0 && try_again(-got)) co_return;
  if (got < 0) co_return session_.close();
  session_.received({buffer.data(), static_cast<std::size_t>(got)});
}

Task Connection::send() {
  Output output = session_.output();
  FilePiece piece;
  if (const FileRange& file = output.file; file.length > 0) {
    const int got = co_await async_read(file, piece.allocate(file));
    if (got <= 0) co_return read_failed(file, got);
    output.add({piece.data(), static_cast<std::size_t>(got)});
  }

  // A send is short when the socket fills. We go on with the rest, so the file is read only once.
  while (output.size() > 0) {
    const msghdr message{.msg_iov = const_cast<iovec*>(output.pieces().data()),
                         .msg_iovlen = output.pieces().size()};
    const int sent = co_await async_sendmsg(message);
    if (sent < 0 && try_again(-sent)) co_return;
    if (sent <= 0) co_return session_.send_failed();
    session_.sent(sent);

    output.advance(sent);
    if (output.size() > 0 && !next().send) co_return;
  }
}

void Connection::read_failed(const FileRange& file, int result) {
  // A file opened with O_NONBLOCK gets -EAGAIN, on some kernels and file systems, where the read
  // would have had to wait. We do want it to wait, so clear the flag and begin again.
  if (try_again(-result) && ::fcntl(file.fd, F_SETFL, 0) == 0) return;
  session_.close();  // an error, or the file has shrunk
}

// The rest of this file joins those coroutines to the ring.

Connection::Connection(Ring& ring, Accepted accepted, std::unique_ptr<Session> session)
    : ring_(ring),
      slot_(std::move(accepted.slot)),
      socket_(std::move(accepted.socket)),
      session_(socket_.get(), std::move(session)),
      task_(serve()) {}

Event::Awaiter Connection::async_recv(std::span<char> buffer) {
  const int fd = socket_.get();
  ring_.queue({Purpose::receive, fd}, io_uring_prep_recv, fd, buffer.data(), buffer.size(), 0);
  return receive_done_.wait();
}

Event::Awaiter Connection::async_read(const FileRange& file, std::span<char> buffer) {
  const int fd = socket_.get();
  ring_.queue({Purpose::read, fd}, io_uring_prep_read, file.fd, buffer.data(), buffer.size(),
              file.offset);
  return send_done_.wait();
}

Event::Awaiter Connection::async_sendmsg(const msghdr& message) {
  const int fd = socket_.get();
  ring_.queue({Purpose::send, fd}, io_uring_prep_sendmsg, fd, &message, MSG_NOSIGNAL);
  return send_done_.wait();
}

Step Connection::on_completion(const Completion& completion) {
  Event& done = completion.tag.purpose == Purpose::receive ? receive_done_ : send_done_;
  done.raise(completion.result);
  wake();
  return step_.close ? end_operations() : step_;
}

Step Connection::interrupt() {
  next();
  wake();
  return step_.close ? end_operations() : step_;
}

// The kernel still holds the buffers of operations in flight, so we make those end, and wait.
Step Connection::end_operations() {
  if (!receive_done_.has_waiter() && !send_done_.has_waiter()) return {.close = true};
  // close(2) would leave a receive or a send waiting. This ends it, and a file read ends by itself.
  if (!shut_down_) ::shutdown(socket_.get(), SHUT_RDWR);
  shut_down_ = true;
  return {};
}

}  // namespace stage07
