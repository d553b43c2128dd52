#include "connection.hpp"

#include <sys/socket.h>

#include <algorithm>

namespace stage04 {

Connection::Connection(Aio& aio, Accepted accepted, std::unique_ptr<Session> session, Waker wake,
                       bool direct)
    : slot_(std::move(accepted.slot)),
      socket_(std::move(accepted.socket)),
      session_(socket_.get(), std::move(session)),
      wake_(std::move(wake)),
      direct_(direct),
      receive_(aio, [this](long result) { on_received(result); }),
      read_(aio, [this](long result) { on_read(result); }),
      send_(aio, [this](long result) { on_sent(result); }) {}

Step Connection::serve() {
  const Step step = session_.next();
  if (step.close) return end_operations();
  if (step.receive && !receiving()) receive();
  if (step.send && !sending()) send();
  return step;
}

void Connection::receive() {
  input_ = session_.input_buffer(lent_);
  receive_.receive(socket_.get(), input_);
}

void Connection::on_received(long result) {
  wake_();  // The loop calls serve() later, when it has handled all the completions.
  if (result < 0) return session_.close();
  session_.received({input_.data(), static_cast<std::size_t>(result)});
}

void Connection::send() {
  if (output_.size() == 0) {
    output_ = session_.output();
    if (const FileRange& file = output_.file; file.length > 0) {
      file_buffer_ = FileBuffer(file, direct_);
      return read_.read(file.fd, file_buffer_.memory(), file_buffer_.offset());
    }
  }
  send_.send(socket_.get(), output_.pieces());
}

void Connection::on_read(long result) {
  wake_();
  const std::string_view bytes = file_buffer_.contents(std::max(result, 0L));
  if (bytes.empty()) return session_.close();  // an error, or the file has shrunk
  output_.add(bytes);
}

void Connection::on_sent(long result) {
  wake_();
  if (result <= 0) return session_.send_failed();
  session_.sent(result);
  output_.advance(result);
  if (output_.size() == 0) file_buffer_ = {};
}

// The kernel still holds the buffers of operations in flight, so we make those end, and wait.
Step Connection::end_operations() {
  if (!receiving() && !sending()) return {.close = true};
  // close(2) would leave a poll waiting. This ends it, and a file read ends by itself.
  if (!shut_down_) ::shutdown(socket_.get(), SHUT_RDWR);
  shut_down_ = true;
  return {};
}

}  // namespace stage04
