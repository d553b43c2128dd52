#include "net/socket_session.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <new>
#include <utility>

#include "net/spare_memory.hpp"
#include "net/tcp_state.hpp"
#include "net/work_pool.hpp"

namespace ladder {
namespace {

// How often we look whether a connection is made, if nothing but a half-close waits for that.
constexpr Duration connect_check_interval = std::chrono::milliseconds(10);

}  // namespace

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

SocketSession::SocketSession(int socket, std::unique_ptr<Session> session, Resets resets)
    : socket_(socket), resets_(resets), session_(std::move(session)) {
  session_->set_surroundings(*this);
}

SocketSession::SocketSession(int socket, Service& service, Waker waker) : socket_(socket) {
  // Each copy of the Session's Waker holds a share of the stage's.
  const auto shared = std::make_shared<Waker>(std::move(waker));
  session_ = service.open_session([shared] { (*shared)(); });
  can_be_woken_ = shared.use_count() > 1;
  session_->set_surroundings(*this);
}

// A stage drops a connection unserved if it has no room for it, as when it cannot start a thread.
SocketSession::~SocketSession() {
  if (is_connecting()) fail_connect(std::errc::too_many_files_open);
}

Step SocketSession::next(TimePoint now) {
  if (now >= stop_by_) close();
  check_memory();
  if (now >= session_->connect_by_) check_connect_deadline();
  Step step = session_->ending() ? Step{} : or_close([&] { return ask_session(now); });
  if (!can_send_) {
    step.send = false;
    if (!step.receive) close();
  }
  if (!session_->ending() && session_->output_ended()) half_close(step, now);
  if (!session_->ending()) check_host(step, now);
  if (!session_->ending() && !step.receive && !step.send) check_for_reset(step, now);
  if (session_->ending()) step = end(now);
  step.deadline = std::min({step.deadline, stop_by_, session_->connect_by_});
  // A deadline in the past would keep a loop from its other connections.
  step.deadline = std::max(step.deadline, now + Duration(1));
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
  if (is_connecting()) check_connect();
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
  session_->connect_by_ = never;  // A socket takes no bytes until it is connected.
  has_reported_ = true;
  output_waits_since_ = never;
  or_close([&] { session_->sent(bytes); });
}

void SocketSession::close() {
  if (is_connecting()) check_connect();
  if (is_connecting()) fail_connect(std::errc::operation_canceled);
  output_waits_since_ = never;  // What the kernel holds may be earlier replies, so let them leave.
  session_->close();
}

void SocketSession::send_failed() {
  if (is_connecting()) check_connect();
  can_send_ = false;
  ::shutdown(socket_, SHUT_RDWR);  // a receive now gives what has come, and then the end of input
}

std::unique_ptr<Outgoing> SocketSession::take_outgoing() {
  if (outgoing_.empty()) return nullptr;
  std::unique_ptr<Outgoing> first = std::move(outgoing_.front());
  outgoing_.erase(outgoing_.begin());
  if (stop_by_ != never) first->cancel();
  return first;
}

std::optional<Address> SocketSession::peer_address() const {
  return remote_address(socket_);
}

// We have counted the end of input as a byte. The kernel has done so only if a FIN came.
bool SocketSession::peer_has_reset() const {
  const TcpState tcp = tcp_state(socket_, Clock::now());
  return tcp.is_closed && tcp.bytes_received < bytes_reported_;
}

void SocketSession::connect(const Address& address, Duration timeout, OpenSession open) {
  // A deadline of `never` would mean that the connection is made, and a longer time would overflow.
  const Duration limited = std::min<Duration>(timeout, std::chrono::weeks(1));
  // If push_back() threw, ~Outgoing() would call `open` now, while the caller may hold its lock.
  outgoing_.reserve(outgoing_.size() + 1);
  outgoing_.push_back(std::make_unique<Outgoing>(address, Clock::now() + limited, std::move(open)));
}

bool SocketSession::submit(std::shared_ptr<PoolWork> work) {
  return WorkPool::shared().submit(std::move(work));
}

// Finds out whether the connect has succeeded or failed. SO_ERROR cannot tell us, because the
// kernel gives an error only once, and the stage's receive or send has usually taken it.
void SocketSession::check_connect() {
  const TcpState tcp = tcp_state(socket_, Clock::now());
  if (tcp.was_answered) {
    session_->connect_by_ = never;
  } else if (tcp.is_closed) {
    // The only packet of TCP that ends a connect is a reset.
    const bool was_refused = tcp.packets_received > 0;
    fail_connect(was_refused ? std::errc::connection_refused : std::errc::host_unreachable);
  }
}

void SocketSession::check_connect_deadline() {
  check_connect();
  if (!is_connecting()) return;
  reset_connection(socket_);  // or a send in flight would succeed if the answer came now
  fail_connect(std::errc::timed_out);
}

void SocketSession::fail_connect(std::errc error) {
  or_close([&] { session_->connect_failed(std::make_error_code(error)); });
}

// shutdown() would abort a connect that is under way, so the FIN waits until that is done.
void SocketSession::half_close(Step& step, TimePoint now) {
  if (is_half_closed_) return;
  if (is_connecting()) check_connect();
  if (is_connecting()) {
    step.deadline = std::min(step.deadline, now + connect_check_interval);
    return;
  }
  ::shutdown(socket_, SHUT_WR);
  is_half_closed_ = true;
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
  if (resets_ == Resets::reported && !is_half_closed_) return;
  if (now >= next_reset_check_) {
    pollfd watched{.fd = socket_};
    ::poll(&watched, 1, 0);
    // After our own half-close, a hang-up may only mean that the peer's FIN has come.
    const int harmless = is_half_closed_ ? POLLHUP : 0;
    if ((watched.revents & ~harmless) != 0) close();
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
  if (std::exchange(session_->ends_with_reset_, false)) reset_connection(socket_);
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
