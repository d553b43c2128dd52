// A coroutine for each connection. It suspends at co_await, and the thread runs another meanwhile.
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
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <coroutine>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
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

// What a coroutine returns. This kind starts at once, and frees its own frame when it ends.
struct Task {
  struct promise_type {
    Task get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

// What co_await waits for. It lives in the suspended coroutine's frame, as the buffer does, so
// both stay in place for as long as the kernel needs them.
struct [[nodiscard]] Operation {
  io_uring_sqe* sqe = nullptr;
  std::coroutine_handle<> waiter{};
  int result = 0;

  bool await_ready() const { return false; }

  void await_suspend(std::coroutine_handle<> coroutine) {
    waiter = coroutine;
    io_uring_sqe_set_data(sqe, this);  // user_data, which the kernel copies to the completion
  }

  int await_resume() const { return result; }
};

Operation async_accept(int listener) {
  io_uring_sqe* sqe = free_sqe();
  io_uring_prep_accept(sqe, listener, nullptr, nullptr, 0);
  return Operation{sqe};
}

Operation async_pause() {
  static __kernel_timespec duration{};  // static, because the kernel reads it after we return
  duration.tv_nsec = std::chrono::nanoseconds(accept_pause).count();

  io_uring_sqe* sqe = free_sqe();
  io_uring_prep_timeout(sqe, &duration, 0, 0);
  return Operation{sqe};
}

Operation async_recv(int client, char* buffer, std::size_t size, int flags) {
  io_uring_sqe* sqe = free_sqe();
  io_uring_prep_recv(sqe, client, buffer, size, flags);
  return Operation{sqe};
}

Operation async_send(int client, const char* bytes, std::size_t size, int flags) {
  io_uring_sqe* sqe = free_sqe();
  io_uring_prep_send(sqe, client, bytes, size, flags);
  return Operation{sqe};
}

// Answers one client. At each co_await it suspends, until that operation has completed.
Task serve(int client) {
  char buffer[buffer_bytes];
  std::string request;
  std::string_view reply;

  // Receive the request. It may come in pieces.
  while (reply.empty()) {
    const ssize_t count = co_await async_recv(client, buffer, sizeof buffer, 0);
    if (count <= 0) {  // an error, or the end of input
      close(client);
      co_return;
    }
    request.append(buffer, count);
    reply = reply_to(request);
  }

  // Send the reply. One send may take only a part of it. Without MSG_NOSIGNAL, a client that has
  // gone would kill the program with SIGPIPE.
  while (!reply.empty()) {
    const ssize_t count = co_await async_send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
    if (count < 0) {
      close(client);
      co_return;
    }
    reply.remove_prefix(count);
  }

  // Say that we have finished, and drop all input until the client has finished too. To close with
  // input unread would reset the connection, and the reply could be lost.
  shutdown(client, SHUT_WR);
  while (true) {
    const ssize_t count = co_await async_recv(client, buffer, sizeof buffer, 0);
    if (count <= 0) break;
  }
  close(client);
}

Task accept_clients(int listener) {
  while (true) {
    const int client = co_await async_accept(listener);
    if (client < 0) {
      // Most likely no descriptor is free (EMFILE). Pause, because to try again at once would spin.
      warnx("accept: %s", std::strerror(-client));
      co_await async_pause();
      continue;
    }

    serve(client);  // returns at its first co_await
  }
}

// A completion queue entry (CQE) holds what the system call would have returned, or -errno.
void on_completion(const io_uring_cqe& cqe) {
  auto* operation = static_cast<Operation*>(io_uring_cqe_get_data(&cqe));
  operation->result = cqe.res;
  operation->waiter.resume();
}

void run(int listener) {
  accept_clients(listener);  // returns at its first co_await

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
