// A client: it looks up a name, and tries each address until one accepts the connection.

#include <netdb.h>

#include <string>

#include "loopback.hpp"

// Returns a connected socket, or -1 if no address of the host accepts.
int connect_to_host(const char* host, const char* port) {
  addrinfo hints{};             // all zeros, for the fields that we do not set
  hints.ai_family = AF_UNSPEC;  // IPv4 or IPv6
  hints.ai_socktype = SOCK_STREAM;

  addrinfo* addresses = nullptr;
  const int error = getaddrinfo(host, port, &hints, &addresses);
  if (error != 0) errx(1, "%s: %s", host, gai_strerror(error));

  int fd = -1;
  for (const addrinfo* one = addresses; one != nullptr; one = one->ai_next) {
    fd = socket(one->ai_family, one->ai_socktype, one->ai_protocol);
    if (fd < 0) continue;
    if (connect(fd, one->ai_addr, one->ai_addrlen) == 0) break;

    // A socket whose connect has failed must not be used again.
    close(fd);
    fd = -1;
  }

  freeaddrinfo(addresses);
  return fd;
}

int main() {
  const Address server = listen_anywhere(tcp_socket());
  const std::string port = std::to_string(ntohs(server.inet.sin_port));

  const int client = check(connect_to_host("localhost", port.c_str()), "connect");
  std::printf("connected to port %s\n", port.c_str());

  // We never called bind, so connect chose a port for our end.
  Address ours;
  check(getsockname(client, ours.get(), &ours.size), "getsockname");
  std::printf("our end has port %d\n", ntohs(ours.inet.sin_port));
}
