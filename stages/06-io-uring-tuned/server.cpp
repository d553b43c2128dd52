#include "server.hpp"

#include <poll.h>

#include "app/stop_signal.hpp"
#include "uring/time.hpp"

namespace stage06 {

Server::Server(Ring& ring, const Listener& listener, ConnectionLimit& limit, Service& service)
    : listener_(listener), limit_(limit), service_(service), ring_(ring) {}

void Server::run() {
  ring_.enable();
  ring_.queue({Purpose::mail}, io_uring_prep_poll_add, woken_.fd(), POLLIN);
  ring_.queue({Purpose::stop}, io_uring_prep_poll_add, stop_signal_fd(), POLLIN);
  resume_accepting();
  while (!stopping_ || !connections_.empty()) {
    set_alarm();
    ring_.run_once([this](Completion& completion) { on_completion(completion); });
    const TimePoint now = Clock::now();
    while (const std::optional fd = deadlines_.pop_due(now)) on_deadline(*fd);
    woken_.deliver([this](int fd) { serve(fd); });
  }
  ring_.submit();  // the last closes
}

void Server::on_completion(Completion& completion) {
  const auto [purpose, fd] = completion.tag;
  if (purpose == Purpose::accept) return accept(completion);
  if (purpose == Purpose::mail) return on_mail();
  if (purpose == Purpose::stop) return stop();
  if (purpose == Purpose::alarm) alarm_ = never;
  if (fd < 0) return;
  // Served at once, while its memory is still in the processor's cache.
  connections_.at(fd)->on_completion(completion);
  serve(fd);
}

// The wait's timeout is an operation too. One serves all deadlines: we move it to the earliest.
void Server::set_alarm() {
  const TimePoint deadline = deadlines_.earliest();
  if (deadline >= alarm_) return;
  alarm_time_ = uring::kernel_time(deadline);
  if (alarm_ == never) {
    ring_.queue({Purpose::alarm}, io_uring_prep_timeout, &alarm_time_, 0, IORING_TIMEOUT_ABS);
  } else {
    ring_.queue({Purpose::ignored}, io_uring_prep_timeout_update, &alarm_time_,
                std::bit_cast<std::uint64_t>(Tag{Purpose::alarm}), IORING_TIMEOUT_ABS);
  }
  alarm_ = deadline;
}

void Server::on_mail() {
  woken_.silence();
  ring_.queue({Purpose::mail}, io_uring_prep_poll_add, woken_.fd(), POLLIN);
}

void Server::on_deadline(int fd) {
  if (fd == listener_.fd()) return resume_accepting();
  serve(fd);
}

void Server::accept(const Completion& completion) {
  Accepted accepted{batch_.take_slot(), Fd(completion.result)};
  if (out_of_resources(-completion.result)) return pause_accepting();
  if (!accepted.socket) return resume_accepting();
  add(std::move(accepted), service_);
  resume_accepting();
}

void Server::add(Accepted accepted, Service& service) {
  const int fd = accepted.socket.get();
  auto session = service.open_session([this, fd] { woken_.post(fd); });
  connections_[fd] = std::make_unique<Connection>(ring_, std::move(accepted), std::move(session));
  serve(fd);
}

// A socket that is still connecting is served like one that was accepted.
void Server::connect_for(Connection& caller) {
  while (const std::unique_ptr outgoing = caller.take_outgoing()) {
    Accepted started = outgoing->start(limit_, Outgoing::Socket::blocking);
    if (started.socket) add(std::move(started), *outgoing);
  }
}

void Server::pause_accepting() {
  deadlines_.no_later_than(listener_.fd(), Clock::now() + accept_pause);
}

void Server::resume_accepting() {
  if (batch_.reserved() > 0 || stopping_) return;
  // The kernel accepts before it tells us, so each connection's slot is taken in advance.
  batch_.reserve(limit_);
  if (batch_.reserved() == 0) return pause_accepting();
  for (std::size_t i = 0; i < batch_.reserved(); ++i) {
    ring_.queue({Purpose::accept}, io_uring_prep_accept, listener_.fd(), nullptr, nullptr,
                SOCK_CLOEXEC);
  }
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
