#include "connection.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "net/file_piece.hpp"
#include "net/socket.hpp"

namespace stage02 {
namespace {

// A fast reader of a large file would otherwise keep the thread from everyone else.
constexpr int sends_per_turn = 8;

}  // namespace

Connection::Connection(Accepted accepted, std::unique_ptr<Session> session)
    : slot_(std::move(accepted.slot)),
      socket_(std::move(accepted.socket)),
      session_(socket_.get(), std::move(session), SocketSession::Resets::reported),
      step_(session_.next()) {}

void Connection::serve() {
  // An error or a hang-up is reported whether we asked or not, and again at every wait. While we
  // want input, recv() gives what arrived before it, and then the error.
  const bool broken = (events_ & (POLLERR | POLLHUP)) != 0;
  if (step_.receive && (broken || (events_ & POLLIN) != 0)) {
    receive();
  } else if (broken && !session_.is_half_closed()) {
    session_.close();
  }

  // A socket nearly always has room, so we send first and wait only if it had none.
  step_ = session_.next();
  bool has_room = true;
  for (int sends = 0; step_.send && has_room && sends < sends_per_turn; ++sends) {
    has_room = send();
    step_ = session_.next();
  }
}

short Connection::wanted_events() const {
  return static_cast<short>((step_.receive ? POLLIN : 0) | (step_.send ? POLLOUT : 0));
}

void Connection::receive() {
  std::array<char, receive_buffer_bytes> lent;
  const std::span buffer = session_.input_buffer(lent);
  const ssize_t got = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
  if (got < 0 && try_again(errno)) return;
  if (got < 0) return session_.close();
  session_.received({buffer.data(), static_cast<std::size_t>(got)});
}

// Returns whether the socket took all that it was offered. What it did not take of a file is read
// again next time, so a slow client holds no buffer.
bool Connection::send() {
  Output output = session_.output();
  FilePiece piece;
  if (!piece.read_into(output)) {
    session_.close();
    return false;
  }
  return report(send_pieces(socket_.get(), output.pieces()), output.size());
}

bool Connection::report(ssize_t sent, std::size_t offered) {
  if (sent > 0) {
    session_.sent(sent);
  } else if (sent == 0 || !try_again(errno)) {
    session_.send_failed();
  }
  return sent == static_cast<ssize_t>(offered);
}

}  // namespace stage02
