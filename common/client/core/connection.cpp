#include "client/core/connection.hpp"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "client/core/connecting.hpp"
#include "net/error.hpp"
#include "net/socket.hpp"

namespace ladder::client {
namespace {

// A wait starts in recv() itself, which saves a call, and moves to poll() after this long.
constexpr std::chrono::microseconds receive_time = std::chrono::milliseconds(20);

// Returns 0 or an errno.
int connect_by(int socket, const Address& address, int stop_fd, TimePoint deadline) {
  if (::connect(socket, address.get(), address.size) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  if (wait_for(socket, POLLOUT, stop_fd, deadline) == 0) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  check(::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size), "getsockopt");
  return error;
}

Fd connect_to_broker(const Options& options, const std::vector<Address>& addresses, int stop_fd,
                     TimePoint deadline) {
  int error = 0;
  for (const Address& address : addresses) {
    Fd socket = open_socket(address, SOCK_NONBLOCK);
    error = socket ? connect_by(socket.get(), address, stop_fd, deadline) : errno;
    if (error == 0) return socket;
  }
  throw unreachable(options, error);
}

// Returns false if nothing has come. Throws Error at the connection's end.
bool receive(int socket, FrameReader& reader, int flags) {
  const std::span<char> space = reader.space();
  const ssize_t got = ::recv(socket, space.data(), space.size(), flags);
  if (got < 0 && try_again(errno)) return false;
  if (got <= 0) throw connection_lost(got < 0 ? errno : 0);
  reader.filled(got);
  return true;
}

}  // namespace

void receive_waiting(int socket, FrameReader& reader) {
  while (!reader.has_frame() && receive(socket, reader, MSG_DONTWAIT)) continue;
}

bool has_ended(int socket, FrameReader& reader) {
  try {
    receive_waiting(socket, reader);
    return false;
  } catch (const Error&) {
    return true;
  }
}

short wait_for(int fd, short events, int stop_fd, TimePoint deadline) {
  std::array<pollfd, 2> watched{{{fd, events}, {stop_fd, POLLIN}}};
  // poll() can wait for 24 days at most, and a signal ends it early.
  while (true) {
    const int ready = ::poll(watched.data(), watched.size(), milliseconds_until(deadline));
    if (ready < 0 && errno == EINTR) continue;
    if (check(ready, "poll") > 0) return watched[1].revents != 0 ? short{0} : watched[0].revents;
    if (Clock::now() >= deadline) return 0;
  }
}

Connection::Connection(const Options& options, const broker::FrameStart& hello, int stop_fd)
    : stream_(start_tls(options)),
      reader(options.max_message, stream_.get()),
      queue(stream_.get()),
      stop_fd_(stop_fd) {
  const std::vector<Address> addresses = find_broker(options);
  const TimePoint deadline = Clock::now() + options.connect_timeout;
  socket_ = connect_to_broker(options, addresses, stop_fd, deadline);
  check(::fcntl(socket(), F_SETFL, 0), "fcntl");  // blocking from here on
  const timeval limit{.tv_usec = receive_time.count()};
  check(::setsockopt(socket(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit), "setsockopt");
  if (stream_) do_handshake(options, deadline);
  queue.add(hello.bytes());
  flush();
}

void Connection::do_handshake(const Options& options, TimePoint deadline) {
  try {
    while (!stream_->established()) {
      if (Clock::now() >= deadline || !exchange(deadline)) throw unreachable(options, ETIMEDOUT);
      reader.has_frame();
    }
  } catch (const Error&) {
    send_alert(socket(), *stream_);
    throw;
  }
}

void Connection::flush(std::string_view body) {
  if (stream_) queue.add(std::exchange(body, {}));  // it cannot go to the socket as it is
  while (!queue.empty() || !body.empty()) {
    Output output = queue.output();
    const std::size_t queued = output.size();
    if (queued == queue.size() && output.room() > 0) output.add(body);

    const ssize_t result = send_pieces(socket(), output.pieces(), MSG_DONTWAIT);
    if (result < 0 && try_again(errno)) break;
    // Leaves a failure for receive() to report, since a goodbye may be waiting there to say why.
    if (result < 0) return queue.clear();

    const auto sent = static_cast<std::size_t>(result);
    queue.sent(std::min(sent, queued));
    body.remove_prefix(sent - std::min(sent, queued));
    if (sent < output.size()) break;
  }
  queue.add(body);
}

bool Connection::exchange(TimePoint deadline) {
  flush();
  const bool may_block = queue.empty() && Clock::now() + 2 * receive_time < deadline;
  if (may_block && receive(socket(), reader, 0)) return true;
  // Always waits for input too, because the broker stops reading a client that does not read.
  while (true) {
    const short events = queue.empty() ? POLLIN : POLLIN | POLLOUT;
    const short ready = wait_for(socket(), events, stop_fd_, deadline);
    if (ready == 0) return false;
    if ((ready & ~POLLOUT) != 0 && receive(socket(), reader, MSG_DONTWAIT)) return true;
    flush();
  }
}

bool Connection::send_all() {
  for (flush(); !queue.empty(); flush()) {
    if (wait_for(socket(), POLLOUT, stop_fd_, never) == 0) return false;
  }
  return true;
}

void Connection::close_gracefully(TimePoint deadline) {
  const auto send_in_time = [&] {
    flush();
    while (!queue.empty() && wait_for(socket(), POLLOUT, -1, deadline) != 0) flush();
  };
  send_in_time();
  if (queue.empty()) queue.end();
  send_in_time();
  // To close with jobs unread would send a reset, and discard the replies still on their way.
  ::shutdown(socket(), SHUT_WR);
  std::array<char, 16 * 1024> unwanted;
  while (Clock::now() < deadline && wait_for(socket(), POLLIN, -1, deadline) != 0) {
    if (::recv(socket(), unwanted.data(), unwanted.size(), MSG_DONTWAIT) <= 0) return;
  }
}

}  // namespace ladder::client
