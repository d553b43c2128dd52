#include "connection.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>

#include "net/socket.hpp"

namespace stage05 {

Connection::Connection(uring::Ring& ring, Accepted accepted, std::unique_ptr<Session> session,
                       Waker wake)
    : Handler(ring),
      slot_(std::move(accepted.slot)),
      socket_(std::move(accepted.socket)),
      session_(std::move(session)),
      wake_(std::move(wake)) {}

void Connection::on_completion(uring::Completion& completion) {
  if (completion.tag == receive_tag) on_received(completion.result);
  if (completion.tag == read_tag) on_read(completion.result);
  if (completion.tag == send_tag) on_sent(completion.result);
}

Step Connection::serve() {
  Step step = next();
  if (step.close) return close();
  if (step.receive && !receiving()) receive();
  if (step.send && !sending()) send();

  // Back-pressure. With nothing in flight, no completion would tell us of a reset.
  if (!receiving() && !sending()) {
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
  input_ = session_->input_buffer(lent_);
  // Each request holds a share in this Connection, and so keeps the Session and the buffers alive.
  submit_receive(socket_.get(), {shared_from_this(), input_}, receive_tag);
}

void Connection::on_received(long result) {
  wake_();
  if (try_again(-result)) return;  // serve() asks again
  if (result < 0) return session_->close();
  session_->received({input_.data(), static_cast<std::size_t>(result)});
}

void Connection::send() {
  if (output_.size() == 0) {
    output_ = session_->output();
    if (const FileRange& file = output_.file; file.length > 0) {
      // Pages in memory are copied during submission. For others, the read waits without us.
      const std::size_t size = std::min<std::uint64_t>(file.length, file_piece_bytes);
      file_buffer_ = std::make_unique_for_overwrite<char[]>(size);
      return submit_read(file.fd, {shared_from_this(), {file_buffer_.get(), size}}, file.offset,
                         read_tag);
    }
  }
  submit_send(socket_.get(), {shared_from_this(), output_.pieces()}, send_tag);
}

void Connection::on_read(long result) {
  wake_();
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
  wake_();
  if (try_again(-result)) return;
  if (result <= 0) return session_->close();
  session_->sent(result);
  output_.advance(result);
  if (output_.size() == 0) file_buffer_ = {};
}

// The kernel still holds the buffers of operations in flight, so we make those end, and wait.
Step Connection::close() {
  if (!receiving() && !sending()) return {.close = true};
  // To close the socket would leave them waiting. A file read ends by itself.
  if (!closing_ && receiving()) submit_cancel(receive_tag, cancel_tag);
  if (!closing_ && sending()) submit_cancel(send_tag, cancel_tag);
  closing_ = true;
  return {};
}

}  // namespace stage05
