// A TCP proxy on one thread: it passes each client's bytes to an upstream server, and back.
//
//   g++ -std=c++20 -O2 epoll_proxy.cpp -o proxy
//   ./proxy 8000 127.0.0.1:8080
//
// Left out: timeouts, several upstreams, an orderly exit, a limit on clients, threads.

#include <arpa/inet.h>
#include <err.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <string_view>

constexpr int exit_bad_usage = 2;
constexpr std::size_t buffer_bytes = 64 * 1024;
constexpr std::chrono::milliseconds accept_pause{100};
constexpr int no_timeout = -1;
constexpr int max_events = 64;  // from one wait

// Returns a call's result. If the call failed, prints what errno means and exits.
int check(int result, const char* call) {
  if (result < 0) err(EXIT_FAILURE, "%s", call);
  return result;
}

[[noreturn]] void explain_usage() {
  errx(exit_bad_usage, "give a port and an upstream, such as 8000 127.0.0.1:8080");
}

std::uint16_t port_from(std::string_view text) {
  const char* end = text.data() + text.size();
  std::uint16_t port = 0;
  const auto [stopped_at, error] = std::from_chars(text.data(), end, port);
  if (error != std::errc{} || stopped_at != end) explain_usage();
  return port;
}

// Finds the IPv4 address of HOST:PORT. getaddrinfo blocks, so we call it once, before the loop.
sockaddr_in look_up(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  if (colon == text.npos) explain_usage();
  const std::string host = text.substr(0, colon);
  const std::uint16_t port = port_from(text.substr(colon + 1));

  addrinfo hints{};
  hints.ai_family = AF_INET;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found);
  if (error != 0) errx(exit_bad_usage, "%s: %s", host.c_str(), gai_strerror(error));

  sockaddr_in address = *reinterpret_cast<sockaddr_in*>(found->ai_addr);
  freeaddrinfo(found);
  address.sin_port = htons(port);
  return address;
}

// Returns a socket that listens on 127.0.0.1, and prints its port.
int listen_on(std::uint16_t port) {
  const int listener = check(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");

  // Let a restarted server use its port again at once.
  const int on = 1;
  check(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "setsockopt");

  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic_address = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;

  check(bind(listener, generic_address, size), "bind");
  check(listen(listener, SOMAXCONN), "listen");

  // Ask which port we have. If we gave 0, the kernel chose one.
  check(getsockname(listener, generic_address, &size), "getsockname");
  std::printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
  check(std::fflush(stdout), "fflush");
  return listener;
}

// One of a pair of sockets: a client's, or the one that we opened to the upstream for that client.
struct Side {
  int fd = -1;
  int other = -1;           // the pair's other socket
  std::string output{};     // read from the other socket, and not yet sent on this one
  bool connecting = false;  // the handshake has not ended
  bool input_ended = false;
  unsigned watched = 0;  // the events that epoll has for it
};

std::map<int, Side> sides;  // by descriptor

int epoll = -1;

// A reset tells the peer that what it got is not whole. A FIN would say that it is.
void close_with_reset(int fd) {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  close(fd);
}

enum class Ending { orderly, reset };

void close_pair(const Side& side, Ending ending) {
  for (const int fd : {side.fd, side.other}) {
    if (ending == Ending::reset) {
      close_with_reset(fd);
    } else {
      close(fd);
    }
    sides.erase(fd);
  }
}

// Each of these three returns false if the connection has failed.

bool finish_connecting(Side& side) {
  int error = 0;
  socklen_t size = sizeof error;
  check(getsockopt(side.fd, SOL_SOCKET, SO_ERROR, &error, &size), "getsockopt");
  if (error != 0) warnx("connect: %s", std::strerror(error));

  side.connecting = false;
  return error == 0;
}

bool try_send(Side& side) {
  const ssize_t count = send(side.fd, side.output.data(), side.output.size(), MSG_NOSIGNAL);
  if (count < 0) return errno == EAGAIN;

  side.output.erase(0, count);
  return true;
}

bool try_receive(Side& side, Side& other) {
  char buffer[buffer_bytes];
  const ssize_t count = recv(side.fd, buffer, sizeof buffer, 0);
  if (count < 0) return errno == EAGAIN;

  if (count == 0) {
    // Pass the half-close on. Bytes may still flow in the other direction.
    side.input_ended = true;
    return shutdown(other.fd, SHUT_WR) == 0;
  }

  other.output.assign(buffer, count);
  return try_send(other);  // a socket nearly always has room
}

// This is the backpressure: we read only when all that we read last time has been sent.
bool wants_input(const Side& side, const Side& other) {
  if (side.connecting || other.connecting) return false;
  return !side.input_ended && other.output.empty();
}

unsigned wanted_events(const Side& side, const Side& other) {
  unsigned events = 0;
  if (wants_input(side, other)) events |= EPOLLIN;
  if (side.connecting || !side.output.empty()) events |= EPOLLOUT;
  return events;
}

int watch(int change, int fd, unsigned events) {
  epoll_event event{};
  event.events = events;
  event.data.fd = fd;
  return epoll_ctl(epoll, change, fd, &event);
}

// A socket that waits for nothing leaves the set. epoll would report a hang-up on it at every wait.
bool update_events(Side& side, const Side& other) {
  const unsigned wanted = wanted_events(side, other);
  if (wanted == side.watched) return true;

  int change = EPOLL_CTL_MOD;
  if (side.watched == 0) change = EPOLL_CTL_ADD;
  if (wanted == 0) change = EPOLL_CTL_DEL;
  side.watched = wanted;
  return watch(change, side.fd, wanted) == 0;
}

// Does what the socket can do without blocking. Returns false if the pair has failed.
bool serve(Side& side, Side& other) {
  if (side.connecting && !finish_connecting(side)) return false;
  if (!side.output.empty() && !try_send(side)) return false;
  if (wants_input(side, other) && !try_receive(side, other)) return false;

  // Work on one socket changes what both of them wait for.
  return update_events(side, other) && update_events(other, side);
}

void on_ready(int fd) {
  if (!sides.contains(fd)) return;  // an earlier event of this wait has closed the pair
  Side& side = sides.at(fd);
  Side& other = sides.at(side.other);

  if (!serve(side, other)) {
    close_pair(side, Ending::reset);
  } else if (side.input_ended && other.input_ended) {
    close_pair(side, Ending::orderly);
  }
}

// Returns a socket whose handshake has begun, or -1.
int start_connecting(const sockaddr_in& address) {
  const int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (fd < 0) {
    warn("socket");
    return -1;
  }

  const int result = connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  if (result < 0 && errno != EINPROGRESS) {
    warn("connect");
    close(fd);
    return -1;
  }
  return fd;
}

// Returns false if we must pause accepting.
bool accept_one(int listener, const sockaddr_in& address) {
  const int client = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK);
  if (client < 0 && errno == EAGAIN) return true;  // no client waits after all
  if (client < 0) {
    // Most likely no descriptor is free (EMFILE). Pause, because to try again at once would spin.
    warn("accept");
    return false;
  }

  const int upstream = start_connecting(address);
  if (upstream < 0) {
    close_with_reset(client);
    return false;
  }

  // We pass on bytes as they come, so Nagle's algorithm could only delay them.
  const int on = 1;
  setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(upstream, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);

  sides[client] = Side{.fd = client, .other = upstream};
  sides[upstream] = Side{.fd = upstream, .other = client, .connecting = true};
  if (!update_events(sides.at(upstream), sides.at(client))) {
    close_pair(sides.at(client), Ending::reset);
  }
  return true;
}

void run(int listener, const sockaddr_in& upstream) {
  epoll = check(epoll_create1(0), "epoll_create1");
  check(watch(EPOLL_CTL_ADD, listener, EPOLLIN), "epoll_ctl");

  bool paused = false;
  while (true) {
    if (paused) check(watch(EPOLL_CTL_DEL, listener, 0), "epoll_ctl");
    epoll_event events[max_events];
    const int timeout_ms = paused ? accept_pause.count() : no_timeout;
    const int count = TEMP_FAILURE_RETRY(epoll_wait(epoll, events, max_events, timeout_ms));
    check(count, "epoll_wait");
    if (paused) check(watch(EPOLL_CTL_ADD, listener, EPOLLIN), "epoll_ctl");

    bool client_waits = false;
    for (const epoll_event& event : std::span(events, count)) {
      if (event.data.fd == listener) {
        client_waits = true;
      } else {
        on_ready(event.data.fd);
      }
    }

    // Last, or a new socket could get a closed one's number, and then its old event too.
    paused = client_waits && !accept_one(listener, upstream);
  }
}

int main(int argc, char** argv) {
  if (argc != 3) explain_usage();
  const std::uint16_t port = port_from(argv[1]);
  const sockaddr_in upstream = look_up(argv[2]);

  const int listener = listen_on(port);
  run(listener, upstream);
}
