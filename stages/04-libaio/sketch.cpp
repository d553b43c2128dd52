// We submit operations to kernel AIO in batches, and it reports their results as events.
//
//   g++ -std=c++20 -O2 sketch.cpp -o sketch -laio
//   ./sketch 8080
//
// Left out: parsing, files, timeouts, an orderly exit, threads, O_DIRECT.

#include <arpa/inet.h>
#include <err.h>
#include <libaio.h>
#include <poll.h>
#include <sys/socket.h>
#include <sysexits.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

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
constexpr int max_operations = 1024;  // one for each connection, and one for the listener
constexpr int max_events = 64;        // from one wait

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

enum class State { receiving, sending, draining, done };

// How far we have come with one client.
struct Connection {
  int client = -1;
  State state = State::receiving;
  std::string request{};
  std::string_view reply{};  // the part that is not yet sent

  // The kernel uses these from an operation's submission until its completion.
  char buffer[buffer_bytes]{};
  iocb block{};  // describes the operation

  // Takes the result of one receive. A request may come in pieces.
  void on_received(const char* bytes, ssize_t count) {
    if (count <= 0) {  // an error, or the end of input
      state = State::done;
      return;
    }
    if (state != State::receiving) return;  // drop late input

    request.append(bytes, count);
    reply = reply_to(request);
    if (!reply.empty()) state = State::sending;
  }

  // Takes the result of one send, which may have taken only a part of the reply.
  void on_sent(ssize_t count) {
    if (count < 0) {
      state = State::done;
      return;
    }

    reply.remove_prefix(count);
    if (!reply.empty()) return;

    // Say that we have finished, and drop all input until the client has finished too. To close
    // with input unread would reset the connection, and the reply could be lost.
    shutdown(client, SHUT_WR);
    state = State::draining;
  }
};

std::map<int, Connection> connections;  // by descriptor

io_context_t context = nullptr;  // the kernel's record of our operations
std::vector<iocb*> queued;       // the operations for the next io_submit

void set_up_context() {
  const int result = io_setup(max_operations, &context);  // libaio returns -errno
  if (result < 0) {
    errx(EX_UNAVAILABLE, "kernel AIO is blocked or used up here (%s)", std::strerror(-result));
  }
}

// Gives the kernel every queued operation. One io_submit may take only some of them.
void submit() {
  while (!queued.empty()) {
    const int taken = io_submit(context, queued.size(), queued.data());
    if (taken < 0) errx(EXIT_FAILURE, "io_submit: %s", std::strerror(-taken));

    queued.erase(queued.begin(), queued.begin() + taken);
  }
}

// This operation completes once, when the descriptor is ready.
void start_poll(iocb& block, int fd, short events) {
  io_prep_poll(&block, fd, events);
  queued.push_back(&block);
}

void start_receive(Connection& connection) {
  io_prep_pread(&connection.block, connection.client, connection.buffer, buffer_bytes, 0);
  queued.push_back(&connection.block);
}

void start_send(Connection& connection) {
  char* bytes = const_cast<char*>(connection.reply.data());  // the kernel only reads them
  io_prep_pwrite(&connection.block, connection.client, bytes, connection.reply.size(), 0);
  queued.push_back(&connection.block);
}

// Starts the one operation that the connection needs next. No other operation of this connection is
// in flight, so it is safe to destroy the Connection here.
void serve(Connection& connection) {
  const int client = connection.client;

  switch (connection.state) {
    case State::receiving:
    case State::draining:
      start_receive(connection);
      break;

    case State::sending:
      start_send(connection);
      break;

    case State::done:
      close(client);
      connections.erase(client);
      break;
  }
}

short wanted_events(const Connection& connection) {
  return connection.state == State::sending ? POLLOUT : POLLIN;
}

// Returns false if we must pause accepting. AIO cannot accept, so this is an ordinary call.
bool accept_one(int listener) {
  const bool context_is_full = connections.size() + 1 >= max_operations;
  if (context_is_full) return false;

  const int client = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK);
  if (client < 0 && errno == EAGAIN) return true;  // no client waits after all
  if (client < 0) {
    // Most likely no descriptor is free (EMFILE). Pause, because to try again at once would spin.
    warn("accept");
    return false;
  }

  connections[client] = Connection{client};
  serve(connections.at(client));
  return true;
}

// An event holds what the system call would have returned, or -errno.
void on_completion(const io_event& event) {
  Connection& connection = connections.at(event.obj->aio_fildes);
  const auto result = static_cast<ssize_t>(event.res);

  // The socket was not ready, so poll it. AIO cannot wait inside a read or a write of a socket.
  if (result == -EAGAIN) {
    start_poll(connection.block, connection.client, wanted_events(connection));
    return;
  }

  switch (event.obj->aio_lio_opcode) {
    case IO_CMD_PREAD:
      connection.on_received(connection.buffer, result);
      break;

    case IO_CMD_PWRITE:
      connection.on_sent(result);
      break;

    case IO_CMD_POLL:
      break;  // the state is as before, so serve tries the same read or write again
  }
  serve(connection);
}

// Sleeps until some operations have completed, or a pause has ended, and returns their events.
std::vector<io_event> wait_for_completions(bool paused) {
  timespec duration{};
  duration.tv_nsec = std::chrono::nanoseconds(accept_pause).count();
  timespec* timeout = paused ? &duration : nullptr;

  constexpr int min_events = 1;
  io_event events[max_events];
  const int count = io_getevents(context, min_events, max_events, events, timeout);
  if (count == -EINTR) return {};
  if (count < 0) errx(EXIT_FAILURE, "io_getevents: %s", std::strerror(-count));

  return {events, events + count};
}

void run(int listener) {
  iocb listener_block{};
  start_poll(listener_block, listener, POLLIN);

  bool paused = false;
  while (true) {
    submit();
    const std::vector<io_event> events = wait_for_completions(paused);
    if (paused) start_poll(listener_block, listener, POLLIN);
    paused = false;  // a pause lasts for one wait

    for (const io_event& event : events) {
      if (event.obj == &listener_block) {
        paused = !accept_one(listener);
        if (!paused) start_poll(listener_block, listener, POLLIN);
      } else {
        on_completion(event);
      }
    }
  }
}

int main(int argc, char** argv) {
  // Ignore SIGPIPE, or a client that has gone would kill the program. A write has no MSG_NOSIGNAL.
  std::signal(SIGPIPE, SIG_IGN);
  set_up_context();

  const std::uint16_t port = port_from(argc, argv);
  const int listener = listen_on(port);
  run(listener);
}
