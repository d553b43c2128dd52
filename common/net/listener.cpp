#include "net/listener.hpp"

#include <fmt/format.h>
#include <linux/tcp.h>
#include <netinet/in.h>

#include <cerrno>
#include <thread>

#include "net/error.hpp"
#include "net/socket.hpp"

namespace ladder {
namespace {

[[noreturn]] void cannot_listen(const Address& address, int error) {
  const char* remedy = "choose another --host";
  if (error == EADDRINUSE) remedy = "stop the program that has the port, or choose another --port";
  if (error == EACCES) remedy = "choose a --port of 1024 or more";
  if (error == EADDRNOTAVAIL) remedy = "give --host an address of this machine";
  if (error == EMFILE) remedy = "raise `ulimit -n`";
  throw std::runtime_error(
      fmt::format("cannot listen on {}: {}; {}", address.to_string(), error_text(error), remedy));
}

// The kernel takes a killed process's io_uring apart in the background, and until then an accept in
// flight keeps the old listener open. So a port that is in use gets a second to become free.
void bind_with_retries(int listener, const Address& address) {
  const TimePoint give_up = Clock::now() + std::chrono::seconds(1);
  while (::bind(listener, address.get(), address.size) < 0) {
    const int error = errno;
    if (error != EADDRINUSE || Clock::now() >= give_up) cannot_listen(address, error);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace

bool out_of_resources(int error) {
  return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM ||
         error == EPERM || error == EACCES || error == EINVAL;
}

Listener::Listener(const Address& address, Options options)
    : socket_flags_(SOCK_CLOEXEC | (options.blocking ? 0 : SOCK_NONBLOCK)),
      threads_(options.threads) {
  socket_.reset(::socket(address.family(), SOCK_STREAM | socket_flags_, 0));
  if (!socket_) cannot_listen(address, errno);

  // Lets a restarted server have the port while its old connections are in TIME_WAIT.
  set_option(fd(), SOL_SOCKET, SO_REUSEADDR, 1);
  // Accepted sockets inherit these, which saves a call for each option on every connection.
  set_connection_options(fd());
  // The server then wakes once for a connection and its request, and not once for each.
  if (options.deferred) set_option(fd(), IPPROTO_TCP, TCP_DEFER_ACCEPT, 1);

  if (options.port == Port::join) set_option(fd(), SOL_SOCKET, SO_REUSEPORT, 1);
  bind_with_retries(fd(), address);
  // Set after bind(), so that bind() fails if another server has the port. Set before, it would
  // join that server's group and silently take half of its clients.
  if (options.port == Port::share) set_option(fd(), SOL_SOCKET, SO_REUSEPORT, 1);
  // The kernel lowers the backlog to net.core.somaxconn.
  if (::listen(fd(), 65535) < 0) cannot_listen(address, errno);
  address_ = local_address(fd());
}

std::size_t Listener::waiting_per_thread() const {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(fd(), IPPROTO_TCP, TCP_INFO, &info, &size);
  // For a listener, Linux gives the length of its queue in this field, as `ss -l` shows it.
  return (info.tcpi_unacked + threads_ - 1) / threads_;
}

Accepted Listener::accept(ConnectionLimit& limit) const {
  ConnectionLimit::Slot slot = limit.take();
  if (!slot) return {.no_room = true};
  Fd socket(::accept4(fd(), nullptr, nullptr, socket_flags_));
  if (!socket) return {.no_room = out_of_resources(errno)};
  return {std::move(slot), std::move(socket)};
}

void Listener::shut_down() const {
  ::shutdown(fd(), SHUT_RDWR);
}

}  // namespace ladder
