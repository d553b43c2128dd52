// One blocking call in an event loop stops every connection of that loop.

#include <thread>

#include "loopback.hpp"

// The loop has work for two clients. The first needs an upstream, and the second only an answer.
void one_pass_of_the_loop(int socket_flags, Address upstream, int second_client) {
  const int fd = tcp_socket(socket_flags);
  if (connect(fd, upstream.get(), upstream.size) < 0 && errno != EINPROGRESS) return;

  send_text(second_client, "answer");
}

void try_loop(const char* name, int socket_flags) {
  const auto [client, server] = connected();
  std::thread(one_pass_of_the_loop, socket_flags, silent_server(), server).detach();

  const bool answered = wait_for(client, POLLIN, 2000);
  std::printf("%s: the second client %s\n", name,
              answered ? "is answered" : "still waits after 2 s");
}

int main() {
  try_loop("a blocking connect", 0);
  try_loop("a nonblocking connect", SOCK_NONBLOCK);
}
