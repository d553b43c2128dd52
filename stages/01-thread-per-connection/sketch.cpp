// A thread for each connection. It blocks in recv and send, and the kernel runs another meanwhile.
//
//   g++ -std=c++20 -O2 sketch.cpp -o sketch -pthread
//   ./sketch 8080
//
// Left out: parsing, files, timeouts, an orderly exit, a limit on clients.

#include <arpa/inet.h>
#include <err.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>

constexpr std::string_view page =
    "HTTP/1.1 200 OK\r\n"
    "Content-Type: text/html\r\n"
    "Content-Length: 62\r\n"
    "Connection: close\r\n"
    "\r\n"
    "<!DOCTYPE html>\n<title>I/O Ladder</title>\n<h1>I/O Ladder</h1>\n";

constexpr std::string_view refusal =
    "HTTP/1.1 431 Too Large\r\n"
    "Connection: close\r\n"
    "\r\n";

constexpr int exit_bad_usage = 2;
constexpr std::size_t max_head_bytes = 8192;
constexpr std::size_t buffer_bytes = 4096;
constexpr std::chrono::milliseconds accept_pause{100};

// Returns the reply to a request, or nothing if more of the request must come first.
std::string_view reply_to(std::string_view request) {
  // The request's head ends with an empty line. A line ends with "\r\n", or with "\n" alone.
  if (request.find("\n\r\n") != request.npos) return page;
  if (request.find("\n\n") != request.npos) return page;

  if (request.size() > max_head_bytes) return refusal;
  return "";
}

// Returns a call's result. If the call failed, prints what errno means and exits.
int check(int result, const char* call) {
  if (result < 0) err(EXIT_FAILURE, "%s", call);
  return result;
}

// Returns the port that the command line names, or exits.
std::uint16_t port_from(int argc, char** argv) {
  const std::string_view text = argc == 2 ? argv[1] : "";
  const char* end = text.data() + text.size();

  std::uint16_t port = 0;
  const auto [stopped_at, error] = std::from_chars(text.data(), end, port);
  if (error != std::errc{} || stopped_at != end) {
    errx(exit_bad_usage, "give one port, from 0 (any) to 65535");
  }
  return port;
}

// Returns a socket that listens on 127.0.0.1, and prints its port.
int listen_on(std::uint16_t port) {
  const int listener = check(socket(AF_INET, SOCK_STREAM, 0), "socket");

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

// Answers one client. TEMP_FAILURE_RETRY makes a call again if a signal interrupted it (EINTR).
void serve(int client) {
  char buffer[buffer_bytes];
  std::string request;
  std::string_view reply;

  // Receive the request. It may come in pieces.
  while (reply.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(recv(client, buffer, sizeof buffer, 0));
    if (count <= 0) {  // an error, or the end of input
      close(client);
      return;
    }
    request.append(buffer, count);
    reply = reply_to(request);
  }

  // Send the reply. One send may take only a part of it. Without MSG_NOSIGNAL, a client that has
  // gone would kill the program with SIGPIPE.
  while (!reply.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(send(client, reply.data(), reply.size(), MSG_NOSIGNAL));
    if (count < 0) {
      close(client);
      return;
    }
    reply.remove_prefix(count);
  }

  // Say that we have finished, and drop all input until the client has finished too. To close with
  // input unread would reset the connection, and the reply could be lost.
  shutdown(client, SHUT_WR);
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(recv(client, buffer, sizeof buffer, 0));
    if (count <= 0) break;
  }
  close(client);
}

void run(int listener) {
  while (true) {
    const int client = TEMP_FAILURE_RETRY(accept(listener, nullptr, nullptr));
    if (client < 0) {
      // Most likely no descriptor is free (EMFILE). Pause, because to try again at once would spin.
      warn("accept");
      std::this_thread::sleep_for(accept_pause);
      continue;
    }

    try {
      std::thread thread(serve, client);
      thread.detach();
    } catch (const std::system_error& error) {
      warnx("cannot start a thread: %s", error.what());
      close(client);
    }
  }
}

int main(int argc, char** argv) {
  const std::uint16_t port = port_from(argc, argv);
  const int listener = listen_on(port);
  run(listener);
}
