#include "server.hpp"

#include "app/stop_signal.hpp"
#include "net/error.hpp"

namespace stage03 {

Server::Server(const Listener& listener, ConnectionLimit& limit, Service& service, Options options)
    : listener_(listener), limit_(limit), service_(service), options_(options) {
  if (!epoll_.add(woken_.fd(), EPOLLIN) || !epoll_.add(stop_signal_fd(), EPOLLIN)) {
    throw Unavailable("epoll can watch no more descriptors; raise fs.epoll.max_user_watches");
  }
}

void Server::run() {
  resume_accepting();
  while (!stopping_ || !connections_.empty()) {
    for (const epoll_event& event : epoll_.wait(deadlines_.earliest())) {
      on_ready(event.data.fd, event.events);
    }
    const TimePoint now = Clock::now();
    while (const std::optional fd = deadlines_.pop_due(now)) on_deadline(*fd);
    woken_.deliver([this](int fd) { serve(fd); });
  }
}

void Server::on_ready(int fd, std::uint32_t events) {
  if (fd == listener_.fd()) return accept_share();
  if (fd == woken_.fd()) return woken_.silence();
  if (fd == stop_signal_fd()) return stop();
  serve(fd, events);
}

void Server::on_deadline(int fd) {
  if (fd == listener_.fd()) return resume_accepting();
  serve(fd);
}

void Server::accept_share() {
  for (std::size_t left = batch_.size(); left > 0 && accept();) --left;

  // The kernel wakes the first idle thread in the listener's wait queue, and leaves it first. To
  // add the listener again puts us last.
  if (options_.take_turns && accepting_) {
    unwatch_listener();
    resume_accepting();
  }
}

// Returns whether there may be another connection.
bool Server::accept() {
  // Even EPOLLEXCLUSIVE may wake more than one thread, so the connection may be gone.
  Accepted accepted = listener_.accept(limit_);
  if (accepted.no_room) pause_accepting();
  if (!accepted.socket) return false;

  const bool added = add(std::move(accepted), service_);
  if (!added) pause_accepting();
  return added;
}

// Returns false, and drops the socket, if epoll has no room for it.
bool Server::add(Accepted accepted, Service& service) {
  const int fd = accepted.socket.get();
  if (!epoll_.add(fd, EPOLLIN)) return false;

  auto session = service.open_session([this, fd] { woken_.post(fd); });
  connections_[fd] =
      std::make_unique<Connection>(std::move(accepted), std::move(session), options_.use_sendfile);
  serve(fd);
  return true;
}

// A socket that is still connecting is served like one that was accepted.
void Server::connect_for(Connection& caller) {
  while (const std::unique_ptr outgoing = caller.take_outgoing()) {
    Accepted started = outgoing->start(limit_, Outgoing::Socket::nonblocking);
    if (started.socket) add(std::move(started), *outgoing);
  }
}

void Server::pause_accepting() {
  unwatch_listener();
  deadlines_.no_later_than(listener_.fd(), Clock::now() + accept_pause);
}

void Server::resume_accepting() {
  if (accepting_ || stopping_) return;
  accepting_ = epoll_.add(listener_.fd(), options_.exclusive ? EPOLLIN | EPOLLEXCLUSIVE : EPOLLIN);
  if (!accepting_) pause_accepting();
}

void Server::unwatch_listener() {
  // A watch with EPOLLEXCLUSIVE cannot be changed, only removed.
  if (accepting_) epoll_.remove(listener_.fd());
  accepting_ = false;
}

void Server::serve(int fd, std::uint32_t events) {
  const auto found = connections_.find(fd);
  if (found == connections_.end()) return;
  Connection& connection = *found->second;

  if (stopping_) connection.stop();
  const std::uint32_t watched = connection.wanted_events();
  connection.serve(events);
  connect_for(connection);
  const Step& step = connection.step();
  if (step.close) return remove(fd);
  deadlines_.no_later_than(fd, step.deadline);
  // The kernel remembers, so a request that is answered at once costs no call here.
  if (connection.wanted_events() != watched) epoll_.change(fd, connection.wanted_events());
}

void Server::remove(int fd) {
  deadlines_.forget(fd);
  connections_.erase(fd);
  resume_accepting();
}

void Server::stop() {
  stopping_ = true;
  epoll_.remove(stop_signal_fd());
  unwatch_listener();
  listener_.shut_down();
  for (const auto& [fd, connection] : connections_) woken_.post(fd);
}

}  // namespace stage03
