#include "net/socket_session.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <new>

#include "net/spare_memory.hpp"
#include "net/tcp_state.hpp"

namespace ladder {

// Makes a call on the Session. If that runs out of memory, this one connection ends.
template <typename Call>
auto SocketSession::or_close(Call call) {
  using Result = decltype(call());
  try {
    return call();
  } catch (const std::bad_alloc&) {
    close();
    return Result();
  }
}

SocketSession::SocketSession(int socket, Service& service, Waker waker) : socket_(socket) {
  // Each copy of the Session's Waker holds a share of the stage's.
  const auto shared = std::make_shared<Waker>(std::move(waker));
  session_ = service.open_session([shared] { (*shared)(); });
  can_be_woken_ = shared.use_count() > 1;
}

Step SocketSession::next(TimePoint now) {
  if (now >= stop_by_) close();
  check_memory();
  Step step = session_->ending() ? Step{} : or_close([&] { return ask_session(now); });
  if (!can_send_) {
    step.send = false;
    if (!step.receive) close();
  }
  if (!session_->ending()) check_host(step, now);
  if (!session_->ending() && !step.receive && !step.send) check_for_reset(step, now);
  if (session_->ending()) step = end(now);
  // A deadline in the past would keep a loop from its other connections.
  step.deadline = std::max(std::min(step.deadline, stop_by_), now + Duration(1));
  return step.close ? Step{.close = true} : step;
}

void SocketSession::stop(TimePoint since) {
  stop_by_ = std::min(stop_by_, since + stop_time);
  or_close([&] { session_->stop(); });
}

std::span<char> SocketSession::input_buffer(std::span<char> lent) {
  // A receive with no room would give 0, as the end of input does.
  const std::span<char> buffer = or_close([&] { return session_->input_buffer(lent); });
  return buffer.empty() ? lent : buffer;
}

void SocketSession::received(std::string_view bytes) {
  has_reported_ = true;
  bytes_reported_ += std::max<std::size_t>(bytes.size(), 1);  // TCP counts a FIN as a byte
  check_memory();
  or_close([&] { session_->received(bytes); });
}

Output SocketSession::output() {
  Output output = or_close([&] { return session_->output(); });
  // A stage would spin on a Session that asks to send nothing.
  const bool is_due = last_step_.send && !has_reported_;
  if (is_due && output.pieces().empty() && output.file.length == 0) close();
  return output;
}

void SocketSession::sent(std::size_t bytes) {
  if (bytes == 0) return;
  has_reported_ = true;
  output_waits_since_ = never;
  or_close([&] { session_->sent(bytes); });
}

void SocketSession::close() {
  output_waits_since_ = never;  // What the kernel holds may be earlier replies, so let them leave.
  session_->close();
}

void SocketSession::send_failed() {
  can_send_ = false;
  ::shutdown(socket_, SHUT_RDWR);  // a receive now gives what has come, and then the end of input
}

void SocketSession::check_memory() {
  if (!session_->ending() && !has_memory_for_a_step()) close();
}

// A deadline may pass while the server is suspended or busy, with the peer's input already in the
// kernel. The peer was in time, so the Session gets that input before it is asked again.
Step SocketSession::ask_session(TimePoint now) {
  const bool overdue = now >= last_step_.deadline;
  if (overdue) ask_kernel(now);
  const bool input_waiting = overdue && last_step_.receive && bytes_reported_ < bytes_in_time_;
  if (input_waiting && !has_reported_) return {.receive = true};

  has_reported_ = false;
  last_step_ = session_->next(now, input_waiting);
  if (last_step_.close) return last_step_;
  output_waits_since_ = last_step_.send ? std::min(output_waits_since_, now) : never;
  return last_step_;
}

void SocketSession::ask_kernel(TimePoint now) {
  const TcpState tcp = tcp_state(socket_, now);
  // The count includes what a proactor has received and not yet reported, which poll() would miss.
  // It is taken once for each deadline, so a peer gains nothing by sending more.
  if (counted_at_ < last_step_.deadline) {
    bytes_in_time_ = tcp.bytes_received;
    counted_at_ = now;
  }
  // A full socket has room again only when some 512 KiB have left it, so the stage cannot see that
  // a slow peer is still reading.
  if (tcp.last_read > output_waits_since_) {
    output_waits_since_ = now;
    session_->peer_read(tcp.last_read);
  }
}

// With no receive or send under way, the stage would not hear of a reset. So we ask poll(), which
// reports errors whatever events it is given. SO_ERROR would tell of a reset only once, and also of
// ICMP errors that TCP survives.
void SocketSession::check_for_reset(Step& step, TimePoint now) {
  if (resets_ == Resets::reported) return;
  if (now >= next_reset_check_) {
    pollfd watched{.fd = socket_};
    if (::poll(&watched, 1, 0) > 0) close();
    next_reset_check_ = now + reset_check_interval;
  }
  step.deadline = std::min(step.deadline, next_reset_check_);
}

void SocketSession::check_host(Step& step, TimePoint now) {
  if (host_watch_.finds_host_dead(socket_, now)) {
    drop_output_at_close(socket_);
    close();
  }
  if (step.send) host_watch_.start(now);
  if (host_watch_.is_on()) step.deadline = std::min(step.deadline, now + HostWatch::check_interval);
}

Step SocketSession::end(TimePoint now) {
  const Ending& ending = *session_->ending();
  const bool delivers = ending.timeout > Duration::zero();
  // After the end of input nothing can come that would cause a reset.
  if (delivers && !session_->input_ended()) {
    if (!lingering_) lingering_.emplace(socket_, ending, now);
    if (!lingering_->is_over(now)) return {.receive = true, .deadline = lingering_->next_check()};
  }
  // The Session has given up on a peer that does not read. The kernel must give up too.
  const bool gave_up = !delivers && output_waits_since_ != never;
  if (gave_up && tcp_state(socket_, now).holds_unsent_output) drop_output_at_close(socket_);
  close();
  return {.close = true};
}

}  // namespace ladder
