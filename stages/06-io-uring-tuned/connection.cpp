#include "connection.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>

#include "net/socket.hpp"

namespace stage06 {
namespace {

// A connection gets a multishot receive once this many in a row were calm. One that makes a single
// request never does, and is spared the cancelling.
constexpr int calm_enough = 2;

}  // namespace

Connection::Connection(Ring& ring, Accepted accepted, std::unique_ptr<Session> session)
    : ring_(ring),
      slot_(std::move(accepted.slot)),
      socket_(std::move(accepted.socket)),
      session_(std::move(session)),
      lent_(ring.tuning().buffer_ring ? 0 : receive_buffer_bytes) {}

void Connection::on_completion(const Completion& completion) {
  if (completion.tag.operation == Operation::receive) on_received(completion);
  if (completion.tag.operation == Operation::read) on_read(completion.result);
  if (completion.tag.operation == Operation::send) on_sent(completion.result);
}

Step Connection::serve() {
  Step step = next();
  if (step.close) return close();
  wants_input_ = step.receive;
  if (step.receive && !receiving_) receive();
  if (step.send && !sending_) send();

  // Back-pressure. With nothing in flight, no completion would tell us of a reset.
  if (!receiving_ && !sending_) {
    if (was_reset(socket_.get())) return close();
    step.deadline = std::min(step.deadline, Clock::now() + reset_check_interval);
  }
  return step;
}

Step Connection::next() {
  const Step step = session_->next();
  if (step.end_output) ::shutdown(socket_.get(), SHUT_WR);
  return step;
}

void Connection::receive() {
  receiving_ = true;
  const int fd = socket_.get();
  input_ = session_->input_buffer(lent_);
  if (input_.empty()) {
    return ring_.receive(fd, ring_.tuning().multishot && calm_receives_ == calm_enough);
  }
  ring_.request({Operation::receive, fd}, io_uring_prep_recv, fd, input_.data(), input_.size(), 0);
}

void Connection::on_received(const Completion& completion) {
  receiving_ = completion.more;
  const long result = completion.result;
  // The shared buffers ran out, we cancelled, or a signal came. serve() asks again if it should.
  if (result == -ENOBUFS || result == -ECANCELED || try_again(-result)) return;
  if (result < 0) return session_->close();
  if (!input_.empty()) return session_->received({input_.data(), static_cast<std::size_t>(result)});
  session_->received(completion.input);

  // A multishot knows no back-pressure, and cannot read into a large message's final place. So at
  // the first sign of a flood we go back to one receive at a time.
  const bool calm = wants_input_ && completion.input.size() < receive_buffer_bytes;
  if (!calm && receiving_ && calm_receives_ > 0) ring_.cancel(completion.tag);
  calm_receives_ = calm ? std::min(calm_receives_ + 1, calm_enough) : 0;
}

void Connection::send() {
  sending_ = true;
  const int fd = socket_.get();
  if (output_.size() == 0) {
    output_ = session_->output();
    if (const FileRange& file = output_.file; file.length > 0) {
      // Pages in memory are copied during submission. For others, the read waits without us.
      const std::size_t size = std::min<std::uint64_t>(file.length, file_piece_bytes);
      file_buffer_ = std::make_unique_for_overwrite<char[]>(size);
      ring_.request({Operation::read, fd}, io_uring_prep_read, file.fd, file_buffer_.get(), size,
                    file.offset);
      return;
    }
  }
  // MSG_MORE holds back the last packet, which then carries the FIN of the close that follows.
  const bool hold_back = ring_.tuning().early_fin && output_.last;
  message_ = {.msg_iov = const_cast<iovec*>(output_.pieces().data()),
              .msg_iovlen = output_.pieces().size()};
  ring_.request({Operation::send, fd}, io_uring_prep_sendmsg, fd, &message_,
                MSG_NOSIGNAL | (hold_back ? MSG_MORE : 0));
}

void Connection::on_read(long result) {
  sending_ = false;
  // A file opened with O_NONBLOCK gets -EAGAIN, on some kernels and file systems, where the read
  // would have had to wait. We do want it to wait, so clear the flag and begin again.
  if (try_again(-result) && ::fcntl(output_.file.fd, F_SETFL, 0) == 0) {
    output_ = {};
    return;
  }
  if (result <= 0) return session_->close();  // an error, or the file has shrunk
  output_.add({file_buffer_.get(), static_cast<std::size_t>(result)});
}

void Connection::on_sent(long result) {
  sending_ = false;
  if (try_again(-result)) return;
  if (result <= 0) return session_->close();
  session_->sent(result);
  output_.advance(result);
  if (output_.size() == 0) file_buffer_ = {};
}

// The kernel still holds the buffers of operations in flight, so we make those end, and wait.
Step Connection::close() {
  if (!receiving_ && !sending_) return {.close = true};
  // To close the socket would leave them waiting. A file read ends by itself.
  if (!closing_ && receiving_) ring_.cancel({Operation::receive, socket_.get()});
  // A cancel can miss a send that the kernel is about to retry, as it does after a half-close.
  if (!closing_ && sending_) ::shutdown(socket_.get(), SHUT_RDWR);
  closing_ = true;
  return {};
}

}  // namespace stage06
