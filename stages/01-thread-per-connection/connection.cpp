#include "connection.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "app/stop_signal.hpp"
#include "net/file_piece.hpp"
#include "net/socket.hpp"

namespace stage01 {

void Connection::serve() {
  for (Step step = next(); !step.close; step = next()) {
    if (needs_duplex(step)) return serve_duplex();
    if (step.send) {
      send();
    } else if (step.receive) {
      receive(step.deadline);
    } else {
      wake_reader_.wait_until(step.deadline);
    }
  }
}

Step Connection::next() {
  if (stopping_) session_->stop(stop_signal_time());
  const Step step = session_->next();
  if (connect_for_) connect_for_(*this);
  return step;
}

void Connection::receive(TimePoint deadline) {
  receiver_ = ::pthread_self();
  limit_receive_time(deadline);
  std::array<char, receive_buffer_bytes> lent;
  const std::span buffer = session_->input_buffer(lent);
  const ssize_t got = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
  if (got < 0 && try_again(errno)) return;
  if (got < 0) return session_->close();
  session_->received({buffer.data(), static_cast<std::size_t>(got)});
}

void Connection::send() {
  Output output = session_->output();
  FilePiece piece;
  if (!piece.read_into(output)) return session_->close();

  // Even a blocking send is short when its timeout passes or a signal comes.
  const ssize_t sent = send_pieces(socket_.get(), output.pieces());
  if (sent < 0 && try_again(errno)) return;
  if (sent < 0) return session_->send_failed();
  session_->sent(sent);
}

// The rest of this file keeps those two calls from blocking for ever.

// Bounds each blocking receive (SO_RCVTIMEO) or send (SO_SNDTIMEO). -1 is no bound.
static void set_timeout(int socket, int option, int milliseconds) {
  timeval timeout{};  // to the kernel, zero means for ever
  if (milliseconds >= 0) timeout = {milliseconds / 1000, milliseconds % 1000 * 1000 + 1};
  ::setsockopt(socket, SOL_SOCKET, option, &timeout, sizeof timeout);
}

Connection::Connection(Accepted accepted, Service& service, const std::atomic<bool>& stopping,
                       std::function<void(Connection&)> connect_for)
    : slot_(std::move(accepted.slot)),
      socket_(std::move(accepted.socket)),
      stopping_(stopping),
      connect_for_(std::move(connect_for)),
      session_(socket_.get(), service, [this] { wake(); }) {
  // A blocking send reports its progress only when it returns, so it must not block for long.
  set_timeout(socket_.get(), SO_SNDTIMEO, 250);
}

void Connection::limit_receive_time(TimePoint deadline) {
  // On a busy connection the time left is about the same at every call. If it is within a 64th of
  // the socket's timeout, we save the system call.
  const int timeout_ms = milliseconds_until(deadline);
  if (std::abs(timeout_ms - receive_timeout_ms_) <= timeout_ms / 64) return;
  set_timeout(socket_.get(), SO_RCVTIMEO, timeout_ms);
  receive_timeout_ms_ = timeout_ms;
}

void Connection::interrupt() {
  // close(2) would not end another thread's recv(), and would let the number be reused under it.
  const Step step = next();
  if (step.close) ::shutdown(socket_.get(), SHUT_RDWR);
  // If the Session has last bytes to send, we must not shut the socket down. So we end the recv()
  // with a signal, which makes it fail with EINTR.
  const pthread_t receiver = receiver_;
  if (step.send && receiver != pthread_t{}) ::pthread_kill(receiver, interrupt_signal);
  wake();
}

}  // namespace stage01
