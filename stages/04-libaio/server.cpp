#include "server.hpp"

#include <fmt/format.h>
#include <poll.h>

#include "app/exit_status.hpp"
#include "app/stop_signal.hpp"

namespace stage04 {
namespace {

// The context must hold the server's three polls, and a receive and a send for each connection.
constexpr std::size_t own_operations = 3;

}  // namespace

Server::Server(const Listener& listener, ConnectionLimit& limit, Service& service, Options options)
    : listener_(listener),
      limit_(limit),
      service_(service),
      options_(options),
      aio_(own_operations + 2 * options.connections) {
  options_.connections = (aio_.capacity() - own_operations) / 2;
  if (options_.connections < options.connections) {
    say(fmt::format("one thread's {} connections are lowered to {}, to fit `sysctl fs.aio-max-nr`",
                    options.connections, options_.connections));
  }
}

void Server::run() {
  mail_poll_.poll(woken_.fd(), POLLIN);
  stop_poll_.poll(stop_signal_fd(), POLLIN);
  resume_accepting();
  while (!stopping_ || !connections_.empty()) {
    aio_.run_once(deadlines_.earliest());
    const TimePoint now = Clock::now();
    while (const std::optional fd = deadlines_.pop_due(now)) on_deadline(*fd);
    woken_.deliver([this](int fd) { serve(fd); });
  }
  aio_.destroy();  // here, so that many threads do not wait for it one after another
}

void Server::on_mail() {
  woken_.silence();
  mail_poll_.poll(woken_.fd(), POLLIN);
}

void Server::on_deadline(int fd) {
  if (fd == listener_.fd()) return resume_accepting();
  serve(fd);
}

void Server::accept() {
  for (std::size_t left = batch_.size(); left > 0 && has_room(); --left) {
    // AIO has no accept, only a poll, which wakes every thread. So the connection may be gone.
    Accepted accepted = listener_.accept(limit_);
    if (accepted.no_room) return pause_accepting();
    if (!accepted.socket) break;
    add(std::move(accepted), service_);
  }
  resume_accepting();
}

void Server::add(Accepted accepted, Service& service) {
  const int fd = accepted.socket.get();
  const Waker wake = [this, fd] { woken_.post(fd); };
  connections_[fd] = std::make_unique<Connection>(
      aio_, std::move(accepted), service.open_session(wake), wake, options_.direct);
  serve(fd);
}

// A socket that is still connecting is served like one that was accepted.
void Server::connect_for(Connection& caller) {
  while (const std::unique_ptr outgoing = caller.take_outgoing()) {
    if (connections_.size() == options_.connections) continue;  // the context is full
    Accepted started = outgoing->start(limit_, Outgoing::Socket::nonblocking);
    if (started.socket) add(std::move(started), *outgoing);
  }
}

void Server::pause_accepting() {
  deadlines_.no_later_than(listener_.fd(), Clock::now() + accept_pause);
}

void Server::resume_accepting() {
  if (listener_poll_.in_flight() || stopping_) return;
  if (has_room()) listener_poll_.poll(listener_.fd(), POLLIN);
}

void Server::serve(int fd) {
  const auto found = connections_.find(fd);
  if (found == connections_.end()) return;
  Connection& connection = *found->second;

  if (stopping_) connection.stop();
  const Step step = connection.serve();
  connect_for(connection);
  if (step.close) return remove(fd);
  deadlines_.no_later_than(fd, step.deadline);
}

void Server::remove(int fd) {
  deadlines_.forget(fd);
  connections_.erase(fd);
  resume_accepting();
}

void Server::stop() {
  stopping_ = true;
  listener_.shut_down();
  for (const auto& [fd, connection] : connections_) woken_.post(fd);
}

}  // namespace stage04
