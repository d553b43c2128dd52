// Two queues lie in memory that we share with the kernel. We put operations into one, and the
// kernel puts their results into the other. One system call submits the operations and waits for
// results.
//
//   g++ -std=c++20 -O2 sketch.cpp -o sketch -luring
//   ./sketch 8080
//
// Left out: parsing, files, timeouts, an orderly exit, a limit on clients, threads.

#include <arpa/inet.h>
#include <err.h>
#include <liburing.h>
#include <sys/socket.h>
#include <sysexits.h>

#include <bit>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <string_view>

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
constexpr unsigned queue_entries = 256;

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

enum class State { receiving, sending, draining, done };

// How far we have come with one client.
struct Connection {
  int client = -1;
  State state = State::receiving;
  std::string request{};
  std::string_view reply{};  // the part that is not yet sent

  // The kernel uses this from an operation's submission until its completion.
  char buffer[buffer_bytes]{};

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

io_uring ring;  // the submission queue and the completion queue

void set_up_ring() {
  const unsigned flags = 0;
  const int result = io_uring_queue_init(queue_entries, &ring, flags);  // liburing returns -errno
  if (result < 0) {
    errx(EX_UNAVAILABLE, "io_uring: %s; Docker and old kernels refuse it", std::strerror(-result));
  }
}

// Gives the kernel every new operation, and waits for that many completions, in one system call.
void submit_and_wait(unsigned completions) {
  const int result = io_uring_submit_and_wait(&ring, completions);
  if (result == -EINTR || result == -EAGAIN || result == -EBUSY) return;  // the caller tries again
  if (result < 0) errx(EXIT_FAILURE, "io_uring_enter: %s", std::strerror(-result));
}

// Returns a submission queue entry (SQE) to fill in. If the queue is full, submits it first.
io_uring_sqe* free_sqe() {
  while (io_uring_sq_space_left(&ring) == 0) submit_and_wait(0);
  return io_uring_get_sqe(&ring);
}

enum class Purpose { accept, pause, receive, send, close };

// Says whose result a completion is. It travels in the 64 bits of user_data, which the kernel
// copies from an operation to its completion.
struct Tag {
  Purpose purpose;
  int fd;
};

void set_tag(io_uring_sqe* sqe, Tag tag) {
  sqe->user_data = std::bit_cast<__u64>(tag);
}

void start_accept(int listener) {
  io_uring_sqe* sqe = free_sqe();
  io_uring_prep_accept(sqe, listener, nullptr, nullptr, 0);
  set_tag(sqe, {Purpose::accept, listener});
}

void start_pause(int listener) {
  static __kernel_timespec duration{};  // static, because the kernel reads it after we return
  duration.tv_nsec = std::chrono::nanoseconds(accept_pause).count();

  io_uring_sqe* sqe = free_sqe();
  io_uring_prep_timeout(sqe, &duration, 0, 0);
  set_tag(sqe, {Purpose::pause, listener});
}

void start_receive(Connection& connection) {
  io_uring_sqe* sqe = free_sqe();
  io_uring_prep_recv(sqe, connection.client, connection.buffer, buffer_bytes, 0);
  set_tag(sqe, {Purpose::receive, connection.client});
}

void start_send(Connection& connection) {
  const std::string_view reply = connection.reply;

  io_uring_sqe* sqe = free_sqe();
  io_uring_prep_send(sqe, connection.client, reply.data(), reply.size(), MSG_NOSIGNAL);
  set_tag(sqe, {Purpose::send, connection.client});
}

void start_close(int client) {
  io_uring_sqe* sqe = free_sqe();
  io_uring_prep_close(sqe, client);
  set_tag(sqe, {Purpose::close, client});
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
      start_close(client);
      connections.erase(client);
      break;
  }
}

void finish_accept(int listener, int result) {
  if (result < 0) {
    // Most likely no descriptor is free (EMFILE). Pause, because to try again at once would spin.
    warnx("accept: %s", std::strerror(-result));
    start_pause(listener);
    return;
  }

  const int client = result;
  connections[client] = Connection{client};
  serve(connections.at(client));
  start_accept(listener);
}

void finish_receive(Connection& connection, const io_uring_cqe& cqe) {
  connection.on_received(connection.buffer, cqe.res);
  serve(connection);
}

void finish_send(Connection& connection, const io_uring_cqe& cqe) {
  connection.on_sent(cqe.res);
  serve(connection);
}

// A completion queue entry (CQE) holds what the system call would have returned, or -errno.
void on_completion(const io_uring_cqe& cqe) {
  const auto tag = std::bit_cast<Tag>(cqe.user_data);

  switch (tag.purpose) {
    case Purpose::accept:
      finish_accept(tag.fd, cqe.res);
      break;

    case Purpose::pause:
      start_accept(tag.fd);
      break;

    case Purpose::receive:
      finish_receive(connections.at(tag.fd), cqe);
      break;

    case Purpose::send:
      finish_send(connections.at(tag.fd), cqe);
      break;

    case Purpose::close:
      break;  // the Connection is gone already
  }
}

void run(int listener) {
  start_accept(listener);

  while (true) {
    submit_and_wait(1);

    io_uring_cqe* cqe = nullptr;
    while (io_uring_peek_cqe(&ring, &cqe) == 0) {
      on_completion(*cqe);
      io_uring_cqe_seen(&ring, cqe);
    }
  }
}

int main(int argc, char** argv) {
  set_up_ring();

  const std::uint16_t port = port_from(argc, argv);
  const int listener = listen_on(port);
  run(listener);
}
