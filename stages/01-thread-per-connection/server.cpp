#include "server.hpp"

#include <system_error>

#include "app/stop_signal.hpp"
#include "app/threads.hpp"

namespace stage01 {

Server::Server(const Listener& listener, ConnectionLimit& limit, Service& service)
    : listener_(listener), limit_(limit), service_(service) {
  struct sigaction nothing {};  // without SA_RESTART, so the call that it interrupts returns
  nothing.sa_handler = [](int /*signal*/) {};
  ::sigaction(interrupt_signal, &nothing, nullptr);

  // A thread can block on only one thing, so even the signal needs its own.
  stopper_ = start_thread([this] {
    wait_for_stop_signal();
    stopping_ = true;
    listener_.shut_down();       // ends the blocking accept()
    stopped_.wait_until(never);  // it stays, to handle a second Ctrl-C
  });
  // ThreadSanitizer would put off a handler on this thread until its accept() had returned.
  leave_stop_signals_to_others();
}

void Server::run() {
  while (!stopping_) accept();
  stop();
  stopped_.raise();
}

void Server::accept() {
  Accepted accepted = listener_.accept(limit_);
  if (accepted.no_room && !stopping_) return pause_accepting();
  if (!accepted.socket) return;

  const auto connection = add(std::move(accepted), service_);
  // With no thread to be had, this client waits for one, as those behind it wait to be accepted.
  while (!start(connection)) {
    if (stopping_) return remove(connection);
    pause_accepting();
  }
}

bool Server::start(Connections::iterator connection) {
  try {
    // Detached, so that its stack is freed when it ends. stop() waits for the list to empty.
    std::thread([this, connection] {
      connection->serve();
      remove(connection);
    }).detach();
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

Server::Connections::iterator Server::add(Accepted accepted, Service& service) {
  const std::lock_guard lock(mutex_);
  return connections_.emplace(connections_.end(), std::move(accepted), service, stopping_,
                              [this](Connection& caller) { connect_for(caller); });
}

// A socket that is still connecting is served like one that was accepted.
void Server::connect_for(Connection& caller) {
  while (const std::unique_ptr outgoing = caller.take_outgoing()) {
    Accepted started = outgoing->start(limit_, Outgoing::Socket::blocking);
    if (!started.socket) continue;
    const auto connection = add(std::move(started), *outgoing);
    if (!start(connection)) remove(connection);
  }
}

void Server::pause_accepting() {
  std::unique_lock lock(mutex_);
  removed_.wait_for(lock, accept_pause);
}

void Server::remove(Connections::iterator connection) {
  const std::lock_guard lock(mutex_);
  connections_.erase(connection);
  // Under the lock: once that is released, stop() may return and the Server be destroyed.
  removed_.notify_one();
}

void Server::stop() {
  std::unique_lock lock(mutex_);
  // A thread blocked in recv() does not learn that its deadline has moved, so we keep looking.
  do {
    for (Connection& connection : connections_) connection.interrupt();
  } while (!removed_.wait_for(lock, accept_pause, [this] { return connections_.empty(); }));
}

}  // namespace stage01
