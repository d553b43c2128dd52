#include "server.hpp"

#include <cerrno>

#include "app/stop_signal.hpp"
#include "net/error.hpp"

namespace stage02 {

Server::Server(const Listener& listener, ConnectionLimit& limit, Service& service,
               std::size_t threads, std::unique_ptr<Queue<Connection*>> queue)
    : listener_(listener),
      limit_(limit),
      service_(service),
      pool_(threads, std::move(queue), [this](Connection& connection) {
        connection.serve();
        served_.post(connection.fd());
      }) {}

void Server::run() {
  resume_accepting();
  while (!stopping_ || !connections_.empty()) {
    wait();
    for (const pollfd& watched : watched_) {
      if (watched.revents != 0) on_ready(watched.fd, watched.revents);
    }
    const TimePoint now = Clock::now();
    while (const std::optional fd = deadlines_.pop_due(now)) on_deadline(*fd);
    served_.deliver([this](int fd) { take_back(fd); });
    woken_.deliver([this](int fd) { serve(fd); });
  }
}

void Server::wait() {
  // poll() remembers nothing between calls. We list every descriptor, the kernel looks at every
  // one, and we look at every result, however few are ready.
  watched_ = {{woken_.fd(), POLLIN}, {served_.fd(), POLLIN}};
  if (accepting_) watched_.push_back({listener_.fd(), POLLIN});
  for (const auto& [fd, entry] : connections_) {
    if (entry.with_worker || !entry.connection->can_be_polled()) continue;
    watched_.push_back({fd, entry.connection->wanted_events()});
  }
  if (!stopping_) watched_.push_back({stop_signal_fd(), POLLIN});

  const int timeout_ms = milliseconds_until(deadlines_.earliest());
  const int ready = ::poll(watched_.data(), watched_.size(), timeout_ms);
  if (ready < 0 && errno != EINTR) check(ready, "poll");
}

void Server::on_ready(int fd, short events) {
  if (fd == listener_.fd()) return accept();
  if (fd == woken_.fd()) return woken_.silence();
  if (fd == served_.fd()) return served_.silence();
  if (fd == stop_signal_fd()) return stop();
  serve(fd, events);
}

void Server::on_deadline(int fd) {
  if (fd == listener_.fd()) return resume_accepting();
  serve(fd);
}

void Server::accept() {
  // Several at a time, since each return to poll() costs a scan of all the others.
  for (int count = 0; count < 64; ++count) {
    Accepted accepted = listener_.accept(limit_);
    if (accepted.no_room) return pause_accepting();
    if (!accepted.socket) return;
    add(std::move(accepted), service_);
  }
}

void Server::add(Accepted accepted, Service& service) {
  const int fd = accepted.socket.get();
  auto session = service.open_session([this, fd] { woken_.post(fd); });
  connections_[fd] = {std::make_unique<Connection>(std::move(accepted), std::move(session))};
  serve(fd, POLLIN);  // the request has often arrived already
}

// A socket that is still connecting is served like one that was accepted.
void Server::connect_for(Connection& caller) {
  while (const std::unique_ptr outgoing = caller.take_outgoing()) {
    Accepted started = outgoing->start(limit_, Outgoing::Socket::nonblocking);
    if (started.socket) add(std::move(started), *outgoing);
  }
}

void Server::pause_accepting() {
  accepting_ = false;
  deadlines_.no_later_than(listener_.fd(), Clock::now() + accept_pause);
}

void Server::resume_accepting() {
  accepting_ = !stopping_;
}

void Server::serve(int fd, short events) {
  const auto found = connections_.find(fd);
  if (found == connections_.end()) return;
  Entry& entry = found->second;
  entry.woken = entry.with_worker;
  if (entry.with_worker) return;

  if (stopping_) entry.connection->stop();
  entry.connection->set_ready(events);
  entry.with_worker = true;
  pool_.hand_over(*entry.connection);
}

void Server::take_back(int fd) {
  Entry& entry = connections_.at(fd);
  entry.with_worker = false;
  connect_for(*entry.connection);
  const Step& step = entry.connection->step();
  if (step.close) return remove(fd);
  deadlines_.no_later_than(fd, step.deadline);
  if (entry.woken) serve(fd);
}

void Server::remove(int fd) {
  deadlines_.forget(fd);
  connections_.erase(fd);
  resume_accepting();
}

void Server::stop() {
  stopping_ = true;
  accepting_ = false;
  listener_.shut_down();
  for (const auto& [fd, entry] : connections_) woken_.post(fd);
}

}  // namespace stage02
