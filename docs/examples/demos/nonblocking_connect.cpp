// A nonblocking connect only starts the handshake. Its result comes later, from SO_ERROR.

#include "loopback.hpp"

void try_server(const char* name, Address address) {
  const int fd = tcp_socket(SOCK_NONBLOCK);
  const int started = connect(fd, address.get(), address.size);
  std::printf("%s: connect gives %s; ", name, outcome(started));

  // The socket becomes writable when the handshake ends, whether it succeeded or failed.
  if (wait_for(fd, POLLOUT, 1000)) {
    int error = 0;
    socklen_t size = sizeof error;
    check(getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size), "getsockopt");
    std::printf("writable, and SO_ERROR is %s\n", error == 0 ? "0" : strerrorname_np(error));
  } else {
    std::printf("not writable after a second\n");
  }
  close(fd);
}

int main() {
  try_server("a server", listen_anywhere(tcp_socket()));
  try_server("a closed port", closed_port());
  try_server("a silent server", silent_server());
}
