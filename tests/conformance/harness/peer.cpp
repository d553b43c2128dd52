#include "harness/peer.hpp"

#include <fmt/format.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <utility>

#include "harness/hang.hpp"

namespace ladder::conformance {
namespace {

std::atomic<unsigned> peers_made = 0;

template <typename Value>
void set(const Fd& socket, int level, int option, Value value) {
  checked(::setsockopt(socket.get(), level, option, &value, sizeof value), "setsockopt");
}

Fd connect_to(const Server& server, Buffer buffer) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(server.host().c_str(), server.port().c_str(), &hints, &found) != 0) {
    throw Failure("the server's first line names no numeric address and port");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, ::freeaddrinfo);

  Fd socket(checked(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  set(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // This bounds connect(). Every later call is made with MSG_DONTWAIT.
  set(socket, SOL_SOCKET, SO_SNDTIMEO, timeval{static_cast<time_t>(subject.patience.count()), 0});
  if (buffer == Buffer::small) set(socket, SOL_SOCKET, SO_RCVBUF, 16 * 1024);
  if (buffer == Buffer::tiny) set(socket, SOL_SOCKET, SO_RCVBUF, 4 * 1024);
  checked(::connect(socket.get(), address->ai_addr, address->ai_addrlen), "connect");
  return socket;
}

}  // namespace

Peer::Peer(const Server& server, Buffer buffer, const std::string& role, bool uses_tls)
    : server_(&server),
      name_(fmt::format("{} {}", role, ++peers_made)),
      socket_(connect_to(server, buffer)) {
  transcript::record(name_ + " connected");
  if (uses_tls) shake_hands();
}

// Goes as far as the server does. One that sleeps without an answer has not accepted.
void Peer::shake_hands() {
  const TlsLink& link = tls_.emplace();
  while (flush(), !link.is_settled() && !ended_) {
    pollfd entry{socket_.get(), POLLIN, 0};
    if (::poll(&entry, 1, 10) == 0) server_->settle();
    if (::poll(&entry, 1, 0) == 0) return;
    receive_some();
  }
}

void Peer::finish_handshake() {
  while (tls_ && !tls_->is_settled()) receive_more("the handshake");
  flush();
}

void Peer::send(std::string_view bytes) {
  while (bytes.remove_prefix(send_some(bytes)), !bytes.empty()) wait(POLLOUT, "room to send");
  while (!flush()) wait(POLLOUT, "room to send");
}

void Peer::send_if_open(std::string_view bytes) {
  std::string records;
  if (tls_) {
    tls_->write(bytes);
    bytes = records = std::exchange(tls_->unsent, {});
  }
  if (::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL) > 0) {
    transcript::record(name_ + " sent", bytes);
  }
}

void Peer::send_while_receiving(std::string_view bytes) {
  while (bytes.remove_prefix(send_some(bytes)), !bytes.empty() || !flush()) {
    wait(ended_ ? POLLOUT : POLLOUT | POLLIN, "room to send, or input");
    receive_some();
  }
}

std::size_t Peer::offer(std::string_view bytes) {
  std::size_t sent = 0;
  while (sent < bytes.size()) {
    std::size_t more = send_some(bytes.substr(sent));
    if (more == 0) {
      server_->settle();
      more = send_some(bytes.substr(sent));
    }
    if (more == 0) break;
    sent += more;
  }
  return sent;
}

void Peer::deliver(std::string_view bytes) {
  send(bytes);
  wait_until("the server reads what " + name_ + " sent",
             [this] { return far_end().value_or(FarEnd{}).unread_bytes == 0; });
  server_->settle();
}

void Peer::wait_until_offered() {
  wait_until("the kernel offers " + name_ + " to the server",
             [this] { return !far_end().value_or(FarEnd{}).deferred; });
  server_->settle();
}

std::string Peer::receive(std::size_t size) {
  while (input_.size() < size) {
    receive_more(fmt::format("the last {} of {} bytes", size - input_.size(), size));
  }
  std::string bytes = input_.substr(0, size);
  input_.erase(0, size);
  return bytes;
}

std::string Peer::receive_through(std::string_view delimiter) {
  while (!contains(input_, delimiter)) {
    if (input_.size() > mib) fail("found no " + printable(delimiter) + " in " + printable(input_));
    receive_more(printable(delimiter));
  }
  return receive(input_.find(delimiter) + delimiter.size());
}

bool Peer::has_input() {
  if (input_.empty()) receive_some();
  if (input_.empty() && !ended_) flush();  // a handshake goes on
  return !input_.empty() || ended_;
}

void Peer::wait_for_input() {
  while (input_.empty()) receive_more("input");
}

void Peer::expect_silence() {
  server_->settle();
  if (!has_input()) return;
  fail(input_.empty() ? "expected the connection to stay open, but it ended"
                      : "expected nothing yet, but got " + printable(input_));
}

void Peer::expect_end() {
  while (!has_input()) wait(POLLIN, "the server to end the connection");
  if (!input_.empty()) fail("expected the connection to end, but got " + printable(input_));
  if (was_reset_) fail("expected an orderly end, but got a reset, which can destroy a reply");
}

std::size_t Peer::drain() {
  const auto give_up = Clock::now() + subject.patience;
  std::size_t total = 0;
  while (total += input_.size(), input_.clear(), !ended_) {
    if (Clock::now() > give_up) fail("expected the connection to end, but input kept coming");
    wait(POLLIN, "the server to end the connection");
    receive_some();
  }
  return total;
}

void Peer::half_close() {
  transcript::record(name_ + " ended its output");
  if (tls_) tls_->end_output();
  fin_is_due_ = true;
  flush();
}

void Peer::close() {
  transcript::record(name_ + " closed");
  socket_.reset();
}

void Peer::reset() {
  transcript::record(name_ + " reset its connection");
  set(socket_, SOL_SOCKET, SO_LINGER, ::linger{1, 0});
  socket_.reset();
}

void Peer::fail(const std::string& problem) const {
  throw Failure(name_ + " " + problem);
}

std::size_t Peer::send_some(std::string_view bytes) {
  std::size_t sent = tls_ ? 0 : send_raw(bytes);
  // The last record may not fit. It counts as sent, and leaves during a later call.
  while (tls_ && flush() && sent < bytes.size()) {
    const std::string_view record = bytes.substr(sent, 16 * kib);
    tls_->write(record);
    sent += record.size();
  }
  if (sent > 0) transcript::record(name_ + " sent", bytes.substr(0, sent));
  return sent;
}

std::size_t Peer::send_raw(std::string_view bytes) {
  const ssize_t sent =
      ::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN) fail(fmt::format("could not send: {}", std::strerror(errno)));
  return std::max<ssize_t>(sent, 0);
}

// Sends what is due of TLS's records, and any FIN. Returns whether the socket took it all.
bool Peer::flush() {
  if (tls_ && !tls_->unsent.empty()) tls_->unsent.erase(0, send_raw(tls_->unsent));
  if (tls_ && !tls_->unsent.empty()) return false;
  if (!(tls_ && tls_->holds_output()) && std::exchange(fin_is_due_, false)) {
    // The server may already have answered close_notify with a reset, which the next receive gets.
    if (::shutdown(socket_.get(), SHUT_WR) < 0 && errno != ENOTCONN) checked(-1, "shutdown");
  }
  return true;
}

std::size_t Peer::receive_some() {
  const std::size_t before = input_.size();
  while (!ended_ && input_.size() == before) {
    std::array<char, 64 * kib> piece;
    const ssize_t got = ::recv(socket_.get(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN) break;
    if (got > 0) {
      const std::string_view bytes(piece.data(), got);
      tls_ ? input_.append(tls_->read(bytes)) : input_.append(bytes);
    } else {
      ended_ = true;
      was_reset_ = got < 0;
      transcript::record(name_ + (was_reset_ ? " received a reset" : " received the end of input"));
    }
  }
  const std::string_view fresh = std::string_view(input_).substr(before);
  if (!fresh.empty()) transcript::record(name_ + " received", fresh);
  return fresh.size();
}

std::size_t Peer::skip_some() {
  const ssize_t got = ::recv(socket_.get(), nullptr, gib, MSG_DONTWAIT | MSG_TRUNC);
  if (got == 0 || (got < 0 && errno != EAGAIN)) fail("expected more, but the connection ended");
  return std::max<ssize_t>(got, 0);
}

void Peer::receive_more(const std::string& awaited) {
  if (ended_) fail("waited for " + awaited + ", but the connection ended");
  wait(POLLIN, awaited);
  receive_some();
}

void Peer::wait(short events, const std::string& awaited) {
  pollfd entry{socket_.get(), events, 0};
  if (::poll(&entry, 1, 0) > 0) return;
  if (!flush()) entry.events |= POLLOUT;
  if (::poll(&entry, 1, static_cast<int>(subject.patience.count() * 1000)) == 0) {
    hang::explain();
    fail(fmt::format("waited {} s in vain for {}", subject.patience.count(), awaited));
  }
}

std::optional<Peer::FarEnd> Peer::far_end() const {
  sockaddr_in ours{};
  sockaddr_in theirs{};
  socklen_t size = sizeof ours;
  ::getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&ours), &size);
  if (ours.sin_family != AF_INET) return std::nullopt;
  ::getpeername(socket_.get(), reinterpret_cast<sockaddr*>(&theirs), &size);

  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST}, {AF_INET, IPPROTO_TCP}};
  question.body.id = {.idiag_sport = theirs.sin_port,
                      .idiag_dport = ours.sin_port,
                      .idiag_src = {theirs.sin_addr.s_addr},
                      .idiag_dst = {ours.sin_addr.s_addr},
                      .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  const Fd kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  ::send(kernel.get(), &question, sizeof question, 0);
  ::recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT);
  const bool found =
      answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && answer.body.idiag_state != TCP_LISTEN;
  if (!found) return std::nullopt;
  constexpr int keep_alive_timer = 2;
  return FarEnd{answer.body.idiag_rqueue, answer.body.idiag_timer == keep_alive_timer,
                answer.body.idiag_state == TCP_SYN_RECV};
}

std::optional<std::size_t> Peer::bytes_on_their_way() const {
  const std::optional<FarEnd> far = far_end();
  if (!far) return std::nullopt;
  int unsent = 0;
  checked(::ioctl(socket_.get(), SIOCOUTQNSD, &unsent), "ioctl");
  return far->unread_bytes + unsent;
}

}  // namespace ladder::conformance
