#include "seek/seekable_socket.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <stdexcept>

#include "net/socket.hpp"

namespace ladder {
namespace {

constexpr int known_flags = MSG_PEEK | MSG_WAITALL | MSG_DONTWAIT | MSG_TRUNC;
// Four of loopback's segments, which are the largest.
constexpr std::size_t spare_room_bytes = 256 * 1024;
// A kernel that drops a segment for lack of room may shut the window after its last wake-up.
constexpr Duration full_check_interval = std::chrono::milliseconds(200);

template <typename Value>
Value option_of(int socket, int option) {
  Value value{};
  socklen_t size = sizeof value;
  ::getsockopt(socket, SOL_SOCKET, option, &value, &size);
  return value;
}

bool set_peek_offset(int socket, std::size_t position) {
  const int value = static_cast<int>(position);
  return ::setsockopt(socket, SOL_SOCKET, SO_PEEK_OFF, &value, sizeof value) == 0;
}

// TCP honours MSG_TRUNC by moving through the queue without copying.
ssize_t receive_now(int socket, char* buffer, std::size_t length, int flags) {
  return ::recv(socket, buffer, length, flags | MSG_DONTWAIT | (buffer ? 0 : MSG_TRUNC));
}

}  // namespace

SeekableSocket::SeekableSocket(Fd socket, Path preferred)
    : socket_(std::move(socket)), path_(preferred) {
  if (option_of<int>(fd(), SO_PROTOCOL) != IPPROTO_TCP) {
    throw std::invalid_argument("SeekableSocket needs a TCP socket");
  }
  if (path_ == Path::peek_offset && !set_peek_offset(fd(), 0)) path_ = Path::copy_prefix;
}

ssize_t SeekableSocket::seek_recv(void* buffer, std::size_t length, int flags, std::size_t offset) {
  if ((flags & ~known_flags) != 0 || offset >= max_offset) {
    errno = offset >= max_offset ? ENOBUFS : EINVAL;
    return -1;
  }
  const bool peeking = (flags & MSG_PEEK) != 0;
  std::optional<TimePoint> deadline;
  std::size_t done = 0;
  while (done < length) {
    // What we have taken is a hole by now, so the same offset names the next byte.
    const Range range = holes_.locate(peeking ? offset + done : offset, length - done);
    char* const into = (flags & MSG_TRUNC) ? nullptr : static_cast<char*>(buffer) + done;
    const std::size_t got = peeking ? peek(into, range) : take(into, range);
    done += got;
    if (got == range.length) continue;
    if (done > 0 && !(flags & MSG_WAITALL)) break;
    if (got > 0) continue;

    if (!deadline) deadline = deadline_for(flags);
    const Arrival arrival = wait_for_byte(range.position, *deadline);
    if (arrival == Arrival::failed && done == 0) return -1;
    if (arrival != Arrival::arrived) break;
  }
  set_low_water(1);
  return static_cast<ssize_t>(done);
}

std::size_t SeekableSocket::take(char* buffer, Range range) {
  // Only the front of the queue can be consumed. Anywhere else we peek, and record a hole.
  const bool at_front = range.position == 0;
  const std::size_t got =
      at_front ? bytes_or_zero(receive_now(fd(), buffer, range.length, 0)) : peek(buffer, range);
  if (got == 0) return 0;
  holes_.punch({range.position, got});
  if (at_front) {
    const std::size_t hole_behind = holes_.pop_front() - got;
    if (hole_behind > 0) receive_now(fd(), nullptr, hole_behind, 0);
  }
  return got;
}

std::size_t SeekableSocket::peek(char* buffer, Range range) {
  if (range.position >= max_offset) return 0;
  if (path_ == Path::copy_prefix) return peek_with_prefix(buffer, range);
  // Every peek and every read moves the kernel's offset, so it is set afresh.
  set_peek_offset(fd(), range.position);
  return bytes_or_zero(receive_now(fd(), buffer, range.length, MSG_PEEK));
}

std::size_t SeekableSocket::peek_with_prefix(char* buffer, Range range) {
  const std::size_t in_queue = queued();
  if (in_queue <= range.position) return 0;
  const std::size_t length = std::min(range.length, in_queue - range.position);
  if (buffer == nullptr) return length;

  if (scratch_.size() < range.position) scratch_.resize(range.position);
  std::array<iovec, 2> pieces{{{scratch_.data(), range.position}, {buffer, length}}};
  msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  const std::size_t got = bytes_or_zero(::recvmsg(fd(), &message, MSG_PEEK | MSG_DONTWAIT));
  return got - std::min(got, range.position);
}

// Sleeps until the byte at `position` is queued, or the kernel can take no more. That needs
// SO_RCVLOWAT: the earlier bytes keep the socket readable, so a plain poll() would return at once.
SeekableSocket::Arrival SeekableSocket::wait_for_byte(std::size_t position, TimePoint deadline) {
  const auto fail = [](int error) {
    errno = error;
    return Arrival::failed;
  };
  std::optional<std::size_t> queued_last_time;
  while (error_ == 0) {
    if (position > 0) make_room_for(position);
    set_low_water(position + 1);
    pollfd watch{.fd = fd(), .events = POLLIN | POLLRDHUP};
    const TimePoint next_check = position > 0 ? Clock::now() + full_check_interval : never;
    if (::poll(&watch, 1, milliseconds_until(std::min(deadline, next_check))) < 0) {
      return Arrival::failed;
    }

    const std::size_t in_queue = queued();
    if (in_queue > position) return position < max_offset ? Arrival::arrived : fail(ENOBUFS);
    if (watch.revents & (POLLERR | POLLHUP | POLLRDHUP)) {
      // Without POLLERR, SO_ERROR could give an old ICMP error from which TCP has recovered.
      if (error_ == 0 && (watch.revents & POLLERR)) error_ = option_of<int>(fd(), SO_ERROR);
      if (error_ == EPIPE) error_ = 0;  // A reset after the end of the stream cut nothing short.
      if (error_ == 0) return Arrival::ended;
    } else if (watch.revents & POLLIN) {
      // The socket is readable, but our byte has not come. The first time, the window may be about
      // to open. If nothing has arrived by the second time, the receive buffer is full.
      if (std::exchange(queued_last_time, in_queue) == in_queue) return fail(ENOBUFS);
    } else if (Clock::now() >= deadline) {
      return fail(EAGAIN);
    }
  }
  return fail(error_);
}

TimePoint SeekableSocket::deadline_for(int flags) const {
  if ((flags & MSG_DONTWAIT) || (::fcntl(fd(), F_GETFL) & O_NONBLOCK)) return Clock::now();
  const auto [seconds, microseconds] = option_of<timeval>(fd(), SO_RCVTIMEO);
  if (seconds == 0 && microseconds == 0) return never;
  return Clock::now() + std::chrono::seconds(seconds) + std::chrono::microseconds(microseconds);
}

void SeekableSocket::make_room_for(std::size_t position) {
  // The kernel grows the buffer to fit the low-water mark, and leaves it so. It calls a buffer full
  // some way before the last byte, so we ask for plenty.
  set_low_water(2 * position + spare_room_bytes);
  // The peer hears of the new room when we next receive something, and a peek counts.
  if (path_ == Path::peek_offset) set_peek_offset(fd(), 0);
  bytes_or_zero(receive_now(fd(), nullptr, 1, MSG_PEEK));
}

void SeekableSocket::set_low_water(std::size_t bytes) {
  if (std::exchange(low_water_, bytes) == bytes) return;
  set_option(fd(), SOL_SOCKET, SO_RCVLOWAT, static_cast<int>(std::min(bytes, max_offset)));
}

std::size_t SeekableSocket::queued() const {
  int bytes = 0;
  ::ioctl(fd(), FIONREAD, &bytes);
  return static_cast<std::size_t>(bytes);
}

std::size_t SeekableSocket::bytes_or_zero(ssize_t result) {
  if (result < 0 && !try_again(errno)) error_ = errno;
  return static_cast<std::size_t>(std::max<ssize_t>(result, 0));
}

}  // namespace ladder
