#include "net/socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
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

bool read_file_piece(Output& output, std::span<char> buffer) {
  const FileRange& file = output.file;
  if (file.length == 0) return true;
  const std::size_t wanted = std::min<std::uint64_t>(file.length, buffer.size());
  const ssize_t got = TEMP_FAILURE_RETRY(::pread(file.fd, buffer.data(), wanted, file.offset));
  if (got <= 0) return false;
  output.add({buffer.data(), static_cast<std::size_t>(got)});
  return true;
}

// Not SO_ERROR, which tells of a reset only once, and also of an ICMP error that TCP rides out.
bool was_reset(int socket) {
  pollfd watched{.fd = socket};  // POLLERR and POLLHUP need no asking
  return ::poll(&watched, 1, 0) > 0;
}

void set_option(int socket, int level, int option, int value) {
  check(::setsockopt(socket, level, option, &value, sizeof value), "setsockopt");
}

}  // namespace ladder
