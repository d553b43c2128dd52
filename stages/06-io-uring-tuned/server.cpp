#include "server.hpp"

#include <poll.h>

#include "app/stop_signal.hpp"
#include "uring/time.hpp"

namespace stage06 {

Server::Server(Ring& ring, const Listener& listener, ConnectionLimit& limit, Service& service)
    : listener_(listener), limit_(limit), service_(service), ring_(ring) {}

void Server::run() {
  ring_.enable();
  ring_.request({Operation::mail}, io_uring_prep_poll_add, woken_.fd(), POLLIN);
  ring_.request({Operation::stop}, io_uring_prep_poll_add, stop_signal_fd(), POLLIN);
  resume_accepting();
  while (!stopping_ || !connections_.empty()) {
    set_alarm();
    ring_.run_once([this](const Completion& completion) { on_completion(completion); });
    const TimePoint now = Clock::now();
    while (const std::optional fd = deadlines_.pop_due(now)) on_deadline(*fd);
    woken_.deliver([this](int fd) { serve(fd); });
  }
  ring_.submit();  // the last closes
}

void Server::on_completion(const Completion& completion) {
  const auto [operation, fd] = completion.tag;
  if (operation == Operation::accept) return accept(completion);
  if (operation == Operation::mail) return on_mail();
  if (operation == Operation::stop) return stop();
  if (operation == Operation::alarm) alarm_ = never;
  if (fd < 0) return;
  // Served at once, while its memory is still in the processor's cache.
  connections_.at(fd)->on_completion(completion);
  serve(fd);
}

// Even the wait's timeout is an operation. One serves all deadlines: if it is set too late, we
// cancel it, and its completion brings us back here to set another.
void Server::set_alarm() {
  const TimePoint deadline = deadlines_.earliest();
  if (deadline >= alarm_) return;
  if (alarm_ == never) {
    alarm_time_ = uring::kernel_time(deadline);
    ring_.request({Operation::alarm}, io_uring_prep_timeout, &alarm_time_, 0, IORING_TIMEOUT_ABS);
  } else {
    ring_.cancel({Operation::alarm});
  }
  alarm_ = deadline;
}

void Server::on_mail() {
  woken_.silence();
  ring_.request({Operation::mail}, io_uring_prep_poll_add, woken_.fd(), POLLIN);
}

void Server::on_deadline(int fd) {
  if (fd == listener_.fd()) return resume_accepting();
  serve(fd);
}

void Server::accept(const Completion& completion) {
  Accepted accepted{std::move(next_slot_), Fd(completion.result)};
  if (out_of_resources(-completion.result)) return pause_accepting();
  if (!accepted.socket) return resume_accepting();

  const int fd = accepted.socket.get();
  auto session = service_.open_session([this, fd] { woken_.post(fd); });
  connections_[fd] = std::make_unique<Connection>(ring_, std::move(accepted), std::move(session));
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
  ring_.request({Operation::accept}, io_uring_prep_accept, listener_.fd(), nullptr, nullptr,
                SOCK_CLOEXEC);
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
  ring_.close(connections_.at(fd)->release_socket().release());
  connections_.erase(fd);
  resume_accepting();
}

void Server::stop() {
  stopping_ = true;
  listener_.shut_down();
  for (const auto& [fd, connection] : connections_) woken_.post(fd);
}

}  // namespace stage06
