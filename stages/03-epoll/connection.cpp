#include "connection.hpp"

#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "net/file_piece.hpp"
#include "net/shortcuts.hpp"
#include "net/socket.hpp"

namespace stage03 {
namespace {

// A fast reader of a large file would otherwise keep the thread from everyone else.
constexpr int sends_per_turn = 8;

}  // namespace

Connection::Connection(Accepted accepted, std::unique_ptr<Session> session, bool use_sendfile)
    : slot_(std::move(accepted.slot)),
      socket_(std::move(accepted.socket)),
      session_(socket_.get(), std::move(session), SocketSession::Resets::reported),
      use_sendfile_(use_sendfile) {}

void Connection::serve(std::uint32_t events) {
  // An error or a hang-up is reported whether we asked or not, and again at every wait. While we
  // want input, recv() gives what arrived before it, and then the error.
  const bool broken = (events & (EPOLLERR | EPOLLHUP)) != 0;
  if (step_.receive && (broken || (events & EPOLLIN) != 0)) {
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

std::uint32_t Connection::wanted_events() const {
  // After a half-close, the peer's FIN is reported as a hang-up. EPOLLET has it reported only once.
  if (!step_.receive && session_.is_half_closed()) return EPOLLET;
  return (step_.receive ? std::uint32_t{EPOLLIN} : 0) | (step_.send ? std::uint32_t{EPOLLOUT} : 0);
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
  // A large file from the cache can leave by sendfile() too. See net/shortcuts.hpp.
  if (use_sendfile_ && output.memory_file.length > 0) output = with_memory_file_as_range(output);
  if (use_sendfile_ && output.file.length > 0) return send_file(output);
  FilePiece piece;
  if (!piece.read_into(output)) {
    session_.close();
    return false;
  }
  return report(send_pieces(socket_.get(), output.pieces(), early_fin_flag(output)), output.size());
}

bool Connection::send_file(const Output& output) {
  // MSG_MORE holds the head back, to share a packet with the start of the file.
  if (output.size() > 0) {
    return report(send_pieces(socket_.get(), output.pieces(), MSG_MORE), output.size());
  }
  // The file's pages go to the socket with no copy. If they are not in memory, the call waits for
  // the disk, non-blocking socket or not. It returns 0 if the file has shrunk.
  auto offset = static_cast<off_t>(output.file.offset);
  const std::size_t length = std::min<std::uint64_t>(output.file.length, 2 * file_piece_bytes);
  const ssize_t sent = ::sendfile(socket_.get(), output.file.fd, &offset, length);
  // Not every file system can lend its pages. The next send() reads the file instead.
  use_sendfile_ = sent >= 0 || (errno != EINVAL && errno != ENOSYS);
  return !use_sendfile_ || report(sent, length);
}

bool Connection::report(ssize_t sent, std::size_t offered) {
  if (sent > 0) {
    session_.sent(sent);
  } else if (sent == 0 || !try_again(errno)) {
    session_.send_failed();
  }
  return sent == static_cast<ssize_t>(offered);
}

}  // namespace stage03
