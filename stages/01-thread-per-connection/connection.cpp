#include "connection.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "net/socket.hpp"

namespace stage01 {
namespace {

// A blocking send reports its progress only when it returns, so it must not block for long.
constexpr int send_timeout_ms = 250;

// Bounds each blocking receive (SO_RCVTIMEO) or send (SO_SNDTIMEO). -1 is no bound.
void set_timeout(int socket, int option, int milliseconds) {
  timeval timeout{};  // to the kernel, zero means for ever
  if (milliseconds >= 0) timeout = {milliseconds / 1000, milliseconds % 1000 * 1000 + 1};
  ::setsockopt(socket, SOL_SOCKET, option, &timeout, sizeof timeout);
}

}  // namespace

Connection::Connection(Accepted accepted, Service& service)
    : slot_(std::move(accepted.slot)), socket_(std::move(accepted.socket)) {
  session_ = service.open_session([this] {
    wake_reader_.raise();
    wake_writer_.raise();
  });
}

void Connection::stop() {
  {
    const std::lock_guard lock(mutex_);
    session_->stop();
  }
  if (next().close) close();
  wake_writer_.raise();
}

void Connection::serve() {
  set_timeout(socket_.get(), SO_SNDTIMEO, send_timeout_ms);
  if (session_->can_be_woken()) return serve_with_writer();

  for (Step step = next(); !step.close; step = next()) {
    if (step.send) {
      send();
    } else {
      receive(step.deadline);
    }
  }
}

void Connection::serve_with_writer() {
  std::jthread writer;
  while (!writer.joinable() && !next().close) {
    try {
      writer = std::jthread([this] { write_loop(); });
    } catch (const std::system_error&) {
      // All the threads may be readers that have come here, and then none would ever end. So until
      // one can be had, we take turns at both jobs.
      const Step step = next();
      const TimePoint soon = Clock::now() + accept_pause;
      if (step.send) send();
      if (!step.receive && was_reset(socket_.get())) return close();
      step.receive ? receive(soon) : wake_reader_.wait_until(soon);
    }
  }
  read_loop();
}

void Connection::read_loop() {
  for (Step step = next(); !step.close; step = next()) {
    if (step.send) wake_writer_.raise();
    if (step.receive) {
      receive(step.deadline);
    } else if (was_reset(socket_.get())) {
      break;
    } else {
      // Back-pressure. Nobody is in a call on the socket, so nobody would hear of a reset.
      wake_reader_.wait_until(std::min(step.deadline, Clock::now() + reset_check_interval));
    }
  }
  close();
}

void Connection::write_loop() {
  for (Step step = next(); !step.close; step = next()) {
    if (step.send) {
      send();
      wake_reader_.raise();  // there may be room for input again
    } else {
      wake_writer_.wait_until(step.deadline);
    }
  }
  close();
}

Step Connection::next() {
  const std::lock_guard lock(mutex_);
  const Step step = session_->next();
  if (step.end_output) ::shutdown(socket_.get(), SHUT_WR);
  return step;
}

void Connection::receive(TimePoint deadline) {
  // On a busy connection the time left is about the same at every call, and need not be set again.
  const int timeout_ms = milliseconds_until(deadline);
  if (std::abs(timeout_ms - receive_timeout_ms_) > timeout_ms / 64) {
    set_timeout(socket_.get(), SO_RCVTIMEO, timeout_ms);
    receive_timeout_ms_ = timeout_ms;
  }

  std::array<char, receive_buffer_bytes> lent;
  std::unique_lock lock(mutex_);
  const std::span buffer = session_->input_buffer(lent);
  lock.unlock();
  const ssize_t got = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
  if (got < 0 && try_again(errno)) return;
  lock.lock();
  if (got < 0) return session_->close();
  session_->received({buffer.data(), static_cast<std::size_t>(got)});
}

void Connection::send() {
  std::array<char, file_piece_bytes> buffer;
  std::unique_lock lock(mutex_);
  Output output = session_->output();
  lock.unlock();
  if (!read_file_piece(output, buffer)) return close();

  // Even a blocking send is short when its timeout passes or a signal comes.
  const ssize_t sent = send_pieces(socket_.get(), output.pieces());
  if (sent < 0 && try_again(errno)) return;
  lock.lock();
  if (sent < 0) return session_->close();
  session_->sent(sent);
}

void Connection::close() {
  {
    const std::lock_guard lock(mutex_);
    session_->close();
  }
  // Releases another thread from wherever it is blocked. close(2) would not end its recv(), and
  // would let the number be reused under it.
  ::shutdown(socket_.get(), SHUT_RDWR);
  wake_reader_.raise();
  wake_writer_.raise();
}

}  // namespace stage01
