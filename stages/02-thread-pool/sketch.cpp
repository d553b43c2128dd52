// One thread waits in poll for every socket, and hands those that are ready to a pool of workers.
// The workers can use several cores at once.
//
//   g++ -std=c++20 -O2 sketch.cpp -o sketch -pthread
//   ./sketch 8080
//
// Left out: parsing, files, timeouts, an orderly exit, a limit on clients.

#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>
#include <queue>
#include <string>
#include <string_view>
#include <thread>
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
constexpr int no_timeout = -1;
constexpr int worker_count = 4;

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
  bool with_worker = false;  // while true, the dispatcher uses no other member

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

void try_receive(Connection& connection) {
  char buffer[buffer_bytes];
  const ssize_t count = recv(connection.client, buffer, sizeof buffer, 0);
  if (count < 0 && errno == EAGAIN) return;  // no input has come

  connection.on_received(buffer, count);
}

void try_send(Connection& connection) {
  // Without MSG_NOSIGNAL, a client that has gone would kill the program with SIGPIPE.
  const std::string_view reply = connection.reply;
  const ssize_t count = send(connection.client, reply.data(), reply.size(), MSG_NOSIGNAL);
  if (count < 0 && errno == EAGAIN) return;  // the socket has no room

  connection.on_sent(count);
}

// Does what the connection can do without blocking.
void serve(Connection& connection) {
  if (connection.state != State::sending) try_receive(connection);

  // If that completed the request, send at once. A socket nearly always has room.
  if (connection.state == State::sending) try_send(connection);
}

short wanted_events(const Connection& connection) {
  return connection.state == State::sending ? POLLOUT : POLLIN;
}

// Returns false if we must pause accepting.
bool accept_one(int listener) {
  const int client = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK);
  if (client < 0 && errno == EAGAIN) return true;  // no client waits after all
  if (client < 0) {
    // Most likely no descriptor is free (EMFILE). Pause, because to try again at once would spin.
    warn("accept");
    return false;
  }

  connections[client] = Connection{client};
  return true;
}

// What the workers share with the dispatcher, which is the thread that calls poll. A connection is
// with the dispatcher or with one worker, so two threads never use it at once.
struct Pool {
  std::mutex mutex;  // guards both lists

  std::queue<Connection*> ready;  // on their way to a worker
  std::condition_variable has_ready;

  std::vector<int> served;  // on their way back

  // An eventfd: a counter in the kernel, which is readable while it is above 0. A worker adds to it
  // to wake the dispatcher, because poll can wait only for a descriptor.
  int wake_up_fd = -1;
};

// The dispatcher gives a connection to the workers.
void hand_over(Pool& pool, int client) {
  Connection& connection = connections.at(client);
  connection.with_worker = true;

  const std::lock_guard lock(pool.mutex);
  pool.ready.push(&connection);
  pool.has_ready.notify_one();
}

// A worker sleeps until there is a connection for it.
Connection& take_ready(Pool& pool) {
  std::unique_lock lock(pool.mutex);
  while (pool.ready.empty()) pool.has_ready.wait(lock);

  Connection* connection = pool.ready.front();
  pool.ready.pop();
  return *connection;
}

// A worker returns a connection, and wakes the dispatcher.
void give_back(Pool& pool, int client) {
  const std::lock_guard lock(pool.mutex);
  pool.served.push_back(client);
  check(eventfd_write(pool.wake_up_fd, 1), "eventfd_write");
}

void run_worker(Pool& pool) {
  while (true) {
    Connection& connection = take_ready(pool);
    serve(connection);
    give_back(pool, connection.client);
  }
}

// The dispatcher takes the connections that the workers have returned.
void take_back(Pool& pool) {
  const std::lock_guard lock(pool.mutex);

  // Set the eventfd back to zero, or poll would report it again at once.
  eventfd_t count = 0;
  check(eventfd_read(pool.wake_up_fd, &count), "eventfd_read");

  for (const int client : pool.served) {
    Connection& connection = connections.at(client);
    connection.with_worker = false;

    if (connection.state == State::done) {
      close(client);
      connections.erase(client);
    }
  }
  pool.served.clear();
}

// Sleeps until some descriptors are ready, and returns them. A pause leaves the listener out.
std::vector<int> wait_for_ready(const Pool& pool, int listener, bool paused) {
  // List every socket. poll remembers nothing from its last call.
  std::vector<pollfd> watched;
  watched.push_back({pool.wake_up_fd, POLLIN, 0});
  if (!paused) watched.push_back({listener, POLLIN, 0});
  for (const auto& [client, connection] : connections) {
    if (connection.with_worker) continue;
    watched.push_back({client, wanted_events(connection), 0});
  }

  const int timeout_ms = paused ? accept_pause.count() : no_timeout;
  const int count = TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), timeout_ms));
  check(count, "poll");

  // Look at every socket, however few are ready.
  std::vector<int> ready;
  for (const pollfd& entry : watched) {
    if (entry.revents != 0) ready.push_back(entry.fd);
  }
  return ready;
}

void run(int listener) {
  Pool pool;
  pool.wake_up_fd = check(eventfd(0, 0), "eventfd");
  for (int i = 0; i < worker_count; ++i) {
    std::thread worker(run_worker, std::ref(pool));
    worker.detach();
  }

  bool paused = false;
  while (true) {
    const std::vector<int> ready = wait_for_ready(pool, listener, paused);
    paused = false;  // a pause lasts for one wait

    for (const int fd : ready) {
      if (fd == listener) {
        paused = !accept_one(listener);
      } else if (fd == pool.wake_up_fd) {
        take_back(pool);
      } else {
        hand_over(pool, fd);
      }
    }
  }
}

int main(int argc, char** argv) {
  const std::uint16_t port = port_from(argc, argv);
  const int listener = listen_on(port);
  run(listener);
}
