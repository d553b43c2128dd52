#include "net/socket.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>

#include "net/error.hpp"

namespace ladder {

bool try_again(int error) {
  return error == EAGAIN || error == EINTR;
}

ssize_t send_pieces(int socket, std::span<const iovec> pieces, int flags) {
  const msghdr message{.msg_iov = const_cast<iovec*>(pieces.data()), .msg_iovlen = pieces.size()};
  return ::sendmsg(socket, &message, flags | MSG_NOSIGNAL);
}

void set_option(int socket, int level, int option, int value) {
  check(::setsockopt(socket, level, option, &value, sizeof value), "setsockopt");
}

void set_connection_options(int socket) {
  // Sessions gather their own output, so Nagle's algorithm could only delay it.
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // Bounds what the kernel holds for a peer that does not read. With less, a large reply would
  // need several calls and wake-ups, which can double its cost.
  set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1024 * 1024);
  // An urgent byte (MSG_OOB) comes as ordinary input, so every byte that TCP counts can be read.
  set_option(socket, SOL_SOCKET, SO_OOBINLINE, 1);
  // Finds a quiet peer whose host has died, after about two minutes.
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 6);
}

}  // namespace ladder
