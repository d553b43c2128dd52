#include "net/shortcuts.hpp"

#include <sys/ioctl.h>
#include <sys/sendfile.h>

#include <cerrno>

#include "net/socket.hpp"

namespace ladder {

Output with_memory_file_as_range(const Output& output) {
  Output changed;
  for (const iovec& piece : output.pieces().first(output.pieces().size() - 1)) {
    changed.add({static_cast<const char*>(piece.iov_base), piece.iov_len});
  }
  changed.file = output.memory_file;
  return changed;
}

int Shortcuts::before_send(const Output& output, msghdr& message) {
  if (!uses_memory_file(output)) return choice_.early_fin ? early_fin_flag(output) : 0;

  // The send takes what comes before the file, or else the file's next byte. It completes when the
  // socket has room, which is what sendfile() needs. A poll would end at once after a half-close.
  if (message.msg_iovlen > 1) {
    --message.msg_iovlen;
  } else {
    one_byte_ = {message.msg_iov->iov_base, 1};
    message.msg_iov = &one_byte_;
  }
  return MSG_MORE;
}

std::size_t Shortcuts::after_send(const Output& output, std::size_t sent) {
  if (!uses_memory_file(output)) return sent;
  Output rest = output;
  rest.advance(sent);
  if (rest.pieces().size() > 1) return sent;

  // sendfile() has no MSG_DONTWAIT, so the socket itself must be nonblocking.
  if (!set_nonblocking(true)) {
    choice_.zero_copy = false;
    return sent;
  }
  auto offset = static_cast<off_t>(rest.memory_file.offset);
  const ssize_t more = ::sendfile(socket_, rest.memory_file.fd, &offset, rest.memory_file.length);
  if (more > 0) return sent + more;

  // The file has shrunk, or the call is refused. An ordinary send will do, or will say what is
  // wrong.
  if (more == 0 || !try_again(errno)) choice_.zero_copy = false;
  return sent;
}

// io_uring waits for room on a nonblocking socket too, except after the peer's half-close. So the
// socket stays nonblocking until then, which saves two calls for each reply.
void Shortcuts::after_no_room() {
  set_nonblocking(false);
}

// A single byte is simply sent. Nothing would follow it, so MSG_MORE would hold it back for 200 ms.
bool Shortcuts::uses_memory_file(const Output& output) const {
  return choice_.zero_copy && output.memory_file.length > 1;
}

bool Shortcuts::set_nonblocking(bool wanted) {
  const int value = wanted ? 1 : 0;
  if (is_nonblocking_ != wanted && ::ioctl(socket_, FIONBIO, &value) == 0) is_nonblocking_ = wanted;
  return is_nonblocking_ == wanted;
}

}  // namespace ladder
