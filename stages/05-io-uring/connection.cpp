#include "connection.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include "net/socket.hpp"

namespace stage05 {

Connection::Connection(Ring& ring, Accepted accepted, std::unique_ptr<Session> session)
    : ring_(ring),
      slot_(std::move(accepted.slot)),
      socket_(std::move(accepted.socket)),
      session_(socket_.get(), std::move(session)) {}

void Connection::on_completion(const Completion& completion) {
  if (completion.tag.purpose == Purpose::receive) on_received(completion.result);
  if (completion.tag.purpose == Purpose::read) on_read(completion.result);
  if (completion.tag.purpose == Purpose::send) on_sent(completion.result);
}

Step Connection::serve() {
  const Step step = session_.next();
  if (step.close) return end_operations();
  if (step.receive && !receiving_) receive();
  if (step.send && !sending_) send();
  return step;
}

void Connection::receive() {
  receiving_ = true;
  const int fd = socket_.get();
  input_ = session_.input_buffer(lent_);
  ring_.queue({Purpose::receive, fd}, io_uring_prep_recv, fd, input_.data(), input_.size(), 0);
}

void Connection::on_received(long result) {
  receiving_ = false;
  if (try_again(-result)) return;  // serve() asks again
  if (result < 0) return session_.close();
  session_.received({input_.data(), static_cast<std::size_t>(result)});
}

void Connection::send() {
  sending_ = true;
  const int fd = socket_.get();
  if (output_.size() == 0) {
    output_ = session_.output();
    if (const FileRange& file = output_.file; file.length > 0) {
      // Pages in memory are copied during submission. For others, the read waits without us.
      const std::span buffer = file_piece_.allocate(file);
      ring_.queue({Purpose::read, fd}, io_uring_prep_read, file.fd, buffer.data(), buffer.size(),
                  file.offset);
      return;
    }
  }
  message_ = {.msg_iov = const_cast<iovec*>(output_.pieces().data()),
              .msg_iovlen = output_.pieces().size()};
  ring_.queue({Purpose::send, fd}, io_uring_prep_sendmsg, fd, &message_, MSG_NOSIGNAL);
}

void Connection::on_read(long result) {
  sending_ = false;
  // A file opened with O_NONBLOCK gets -EAGAIN, on some kernels and file systems, where the read
  // would have had to wait. We do want it to wait, so clear the flag and begin again.
  if (try_again(-result) && ::fcntl(output_.file.fd, F_SETFL, 0) == 0) {
    output_ = {};
    return;
  }
  if (result <= 0) return session_.close();  // an error, or the file has shrunk
  output_.add({file_piece_.data(), static_cast<std::size_t>(result)});
}

void Connection::on_sent(long result) {
  sending_ = false;
  if (try_again(-result)) return;
  if (result <= 0) return session_.send_failed();
  session_.sent(result);
  output_.advance(result);
  if (output_.size() == 0) file_piece_ = {};
}

// The kernel still holds the buffers of operations in flight, so we make those end, and wait.
Step Connection::end_operations() {
  if (!receiving_ && !sending_) return {.close = true};
  // close(2) would leave a receive or a send waiting. This ends it, and a file read ends by itself.
  if (!shut_down_) ::shutdown(socket_.get(), SHUT_RDWR);
  shut_down_ = true;
  return {};
}

}  // namespace stage05
