// What the demonstrations share. Each plays both client and server, on a free port of this machine.
#pragma once

#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string_view>

inline long check(long result, const char* call) {
  if (result < 0) err(1, "%s", call);
  return result;
}

// The name of the error, or "success".
inline const char* outcome(long result) {
  return result < 0 ? strerrorname_np(errno) : "success";
}

inline int tcp_socket(int flags = 0) {
  return check(socket(AF_INET, SOCK_STREAM | flags, 0), "socket");
}

inline void set_option(int fd, int level, int name, int value) {
  check(setsockopt(fd, level, name, &value, sizeof value), "setsockopt");
}

struct Address {
  sockaddr_in inet{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof inet;
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&inet); }
};

// Makes `listener` listen on a free port, and returns its address.
inline Address listen_anywhere(int listener, int backlog = SOMAXCONN) {
  Address address;
  check(bind(listener, address.get(), address.size), "bind");
  check(listen(listener, backlog), "listen");
  check(getsockname(listener, address.get(), &address.size), "getsockname");
  return address;
}

inline int connect_to(Address address) {
  const int client = tcp_socket();
  check(connect(client, address.get(), address.size), "connect");
  return client;
}

// An address that refuses every connection: a socket has the port, but does not listen.
inline Address closed_port() {
  const int owner = tcp_socket();
  Address address;
  check(bind(owner, address.get(), address.size), "bind");
  check(getsockname(owner, address.get(), &address.size), "getsockname");
  return address;
}

// An address that never answers, like a host that is down. One connection fills the listener's
// queue, and the kernel then drops every SYN.
inline Address silent_server() {
  const int listener = tcp_socket();
  const Address address = listen_anywhere(listener, 0);
  connect_to(address);
  pollfd queued{listener, POLLIN, 0};
  check(poll(&queued, 1, -1), "poll");
  return address;
}

// The two ends of one connection.
struct Ends {
  int client, server;
};

inline Ends connected() {
  const int listener = tcp_socket();
  const int client = connect_to(listen_anywhere(listener));
  const int server = check(accept(listener, nullptr, nullptr), "accept");
  close(listener);
  return {client, server};
}

inline void send_text(int fd, std::string_view text) {
  check(send(fd, text.data(), text.size(), MSG_NOSIGNAL), "send");
}

// Returns when `count` bytes, at most 64, have arrived. They stay in the socket.
inline void wait_for_input(int fd, int count) {
  char copy[64];
  check(recv(fd, copy, count, MSG_PEEK | MSG_WAITALL), "recv");
}

// Whether one of poll's `events`, or an error, came in time. -1 waits for ever.
inline bool wait_for(int fd, short events, int milliseconds = -1) {
  pollfd wanted{fd, events, 0};
  return check(poll(&wanted, 1, milliseconds), "poll") == 1;
}
