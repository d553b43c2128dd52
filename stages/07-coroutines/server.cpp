#include "server.hpp"

#include <poll.h>

#include "app/stop_signal.hpp"
#include "net/spare_memory.hpp"

namespace stage07 {

Server::Server(uring::Ring& ring, const Listener& listener, ConnectionLimit& limit,
               Service& service)
    : listener_(listener), limit_(limit), service_(service), ring_(ring) {}

void Server::run() {
  // A coroutine can wait for only one thing, so each has its own. They end with this function.
  const std::array helpers{accept(), watch_deadlines(), watch_mailbox(), stop_at_signal()};
  while (!stopping_ || !connections_.empty()) {
    if (deadlines_.earliest() < alarm_time_) alarm_.interrupt();
    ring_.run_once();  // resumes each coroutine whose request has completed
    woken_.deliver([this](int fd) { wake(fd); });
  }
}

Task Server::accept() {
  Io io(ring_);
  AcceptBatch batch(listener_);
  while (!stopping_) {
    // The kernel accepts before it tells us, so each connection's slot is taken in advance.
    batch.reserve(limit_);
    io.start_accepts(listener_.fd(), batch.reserved());
    bool no_room = batch.reserved() == 0;
    while (batch.reserved() > 0) {
      const int result = co_await io.accepted();
      no_room = out_of_resources(-result);
      start({batch.take_slot(), Fd(result)});
    }
    if (no_room) co_await pause_.sleep_until(Clock::now() + accept_pause);
  }
}

void Server::start(Accepted accepted) {
  // A whole batch may come before any Connection that has ended is freed.
  if (!accepted.socket || !has_spare_memory(spare_bytes_to_serve)) return;
  const int fd = accepted.socket.get();
  const auto connection = std::make_shared<Connection>(
      std::move(accepted), service_, stopping_, ring_, deadlines_, [this, fd] { woken_.post(fd); });
  connections_.emplace(fd, Running{connection, serve(*connection, fd)});
}

Task Server::serve(Connection& connection, int fd) {
  co_await connection.serve();
  woken_.post(fd);  // A frame cannot be destroyed while it runs, so wake() removes it.
}

void Server::wake(int fd) {
  const auto found = connections_.find(fd);
  if (found == connections_.end()) return;
  if (!found->second.task.done()) return found->second.connection->wake();
  deadlines_.forget(fd);
  connections_.erase(found);
  free_spare_blocks_above((connections_.size() + 1) * 2 * file_piece_bytes);
  pause_.interrupt();
}

// One timeout request serves all deadlines. run() interrupts it if it is set too late.
Task Server::watch_deadlines() {
  while (true) {
    alarm_time_ = deadlines_.earliest();
    co_await alarm_.sleep_until(alarm_time_);
    const TimePoint now = Clock::now();
    while (const std::optional fd = deadlines_.pop_due(now)) {
      connections_.at(*fd).connection->interrupt();
    }
  }
}

Task Server::watch_mailbox() {
  Io io(ring_);
  while (true) {
    co_await io.poll(woken_.fd(), POLLIN);
    woken_.silence();
  }
}

Task Server::stop_at_signal() {
  Io io(ring_);
  co_await io.poll(stop_signal_fd(), POLLIN);
  stopping_ = true;
  listener_.shut_down();  // ends the accepts in flight
  for (const auto& [fd, running] : connections_) running.connection->interrupt();
}

}  // namespace stage07
