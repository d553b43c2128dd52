#include "server.hpp"

#include <poll.h>

#include "app/stop_signal.hpp"

namespace stage05 {

Server::Server(uring::Ring& ring, const Listener& listener, ConnectionLimit& limit,
               Service& service)
    : Handler(ring), listener_(listener), limit_(limit), service_(service), ring_(ring) {}

void Server::run() {
  submit_poll(woken_.fd(), POLLIN, mail_tag);
  submit_poll(stop_signal_fd(), POLLIN, stop_tag);
  resume_accepting();
  // A close is only queued until the ring's next turn, and its client is waiting for it.
  while (!stopping_ || !connections_.empty() || in_flight(close_tag) > 0) {
    set_alarm();
    ring_.run_once();
    const TimePoint now = Clock::now();
    while (const std::optional fd = deadlines_.pop_due(now)) on_deadline(*fd);
    woken_.deliver([this](int fd) { serve(fd); });
  }
}

void Server::on_completion(uring::Completion& completion) {
  if (completion.tag == accept_tag) return accept(completion);
  if (completion.tag == mail_tag) return on_mail();
  if (completion.tag == stop_tag) return stop();
  if (completion.tag == close_tag) return resume_accepting();
  if (completion.tag == alarm_tag) alarm_ = never;
}

// Even the wait's timeout is an operation. One serves all deadlines: if it is set too late, we
// cancel it, and its completion brings us back here to set another.
void Server::set_alarm() {
  const TimePoint deadline = deadlines_.earliest();
  if (deadline >= alarm_) return;
  if (alarm_ == never) {
    submit_timeout(deadline, alarm_tag);
  } else {
    submit_cancel(alarm_tag, cancel_tag);
  }
  alarm_ = deadline;
}

void Server::on_mail() {
  woken_.silence();
  submit_poll(woken_.fd(), POLLIN, mail_tag);
}

void Server::on_deadline(int fd) {
  if (fd == listener_.fd()) return resume_accepting();
  serve(fd);
}

void Server::accept(uring::Completion& completion) {
  Accepted accepted{std::move(next_slot_), std::move(completion.socket)};
  if (out_of_resources(-completion.result)) return pause_accepting();
  if (!accepted.socket) return resume_accepting();

  const int fd = accepted.socket.get();
  const Waker wake = [this, fd] { woken_.post(fd); };
  connections_[fd] =
      std::make_shared<Connection>(ring_, std::move(accepted), service_.open_session(wake), wake);
  serve(fd);
  resume_accepting();
}

void Server::pause_accepting() {
  deadlines_.no_later_than(listener_.fd(), Clock::now() + accept_pause);
}

void Server::resume_accepting() {
  if (next_slot_ || stopping_) return;
  // The kernel accepts before it tells us, so the next connection's slot is taken in advance.
  next_slot_ = limit_.take();
  if (!next_slot_) return pause_accepting();
  submit_accept(listener_.fd(), accept_tag);
}

void Server::serve(int fd) {
  const auto found = connections_.find(fd);
  if (found == connections_.end()) return;
  Connection& connection = *found->second;

  if (stopping_) connection.stop();
  const Step step = connection.serve();
  if (step.close) return remove(fd);
  deadlines_.no_later_than(fd, step.deadline);
}

void Server::remove(int fd) {
  deadlines_.forget(fd);
  submit_close(connections_.at(fd)->release_socket(), close_tag);
  connections_.erase(fd);
}

void Server::stop() {
  stopping_ = true;
  listener_.shut_down();
  for (const auto& [fd, connection] : connections_) woken_.post(fd);
}

}  // namespace stage05
