#include "net/outgoing.hpp"

#include <fcntl.h>

#include <cerrno>
#include <new>
#include <utility>

#include "net/ended_session.hpp"
#include "net/error.hpp"
#include "net/socket.hpp"
#include "net/tcp_state.hpp"

namespace ladder {
namespace {

// If nothing listens on a port of this machine, the kernel may choose that same port for our end.
// The socket then answers its own SYN, and receives all that it sends.
bool is_connected_to_itself(int socket, std::uint16_t remote_port) {
  const Address local = local_address(socket);
  if (local.port() != remote_port) return false;
  const std::optional<Address> remote = remote_address(socket);
  return remote && remote->to_string() == local.to_string();
}

}  // namespace

Outgoing::~Outgoing() {
  if (!open_) return;
  const std::error_code no_room = std::make_error_code(std::errc::too_many_files_open);
  try {
    open_([] {})->connect_failed(error_ ? error_ : no_room);
  } catch (const std::bad_alloc&) {
    return;  // There is no Session to tell.
  }
}

Accepted Outgoing::start(ConnectionLimit& limit, Socket kind) try {
  if (error_) return {};
  ConnectionLimit::Slot slot = limit.take_outgoing();
  if (!slot) return {};

  const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
  Fd socket(check(::socket(address_.family(), type, 0), "socket"));
  set_connection_options(socket.get());

  // EINPROGRESS is the usual answer: the kernel has sent the SYN, and goes on without us. Until it
  // is done, a receive or a send waits, just as it does on a socket with no input or no room.
  const int result = ::connect(socket.get(), address_.get(), address_.size);
  if (result < 0 && errno != EINPROGRESS) check(result, "connect");
  if (is_connected_to_itself(socket.get(), address_.port())) {
    drop_output_at_close(socket.get());  // or TIME_WAIT would keep the port from its server
    error_ = std::make_error_code(std::errc::connection_refused);
    return {};
  }

  if (kind == Socket::blocking) check(::fcntl(socket.get(), F_SETFL, 0), "fcntl");
  return {std::move(slot), std::move(socket)};
} catch (const std::system_error& failure) {
  error_ = failure.code();
  return {};
}

std::unique_ptr<Session> Outgoing::open_session(Waker waker) try {
  std::unique_ptr<Session> session = std::exchange(open_, nullptr)(std::move(waker));
  session->connect_by_ = deadline_;
  return session;
} catch (const std::bad_alloc&) {
  return std::make_unique<EndedSession>();
}

}  // namespace ladder
