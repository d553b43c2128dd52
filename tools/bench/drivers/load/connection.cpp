#include "connection.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <cerrno>
#include <stdexcept>

#include "net/error.hpp"

namespace ladder::load {

void Connection::add(Request request) {
  unanswered_.push_back(request);
  output_ += exchange_of(request).request;
}

void Connection::flush() {
  if (sent_ == output_.size()) return;
  if (!socket_) connect();
  const ssize_t count =
      ::send(socket_.get(), output_.data() + sent_, output_.size() - sent_, MSG_NOSIGNAL);
  if (count < 0 && errno != EAGAIN) throw std::runtime_error("send: " + error_text(errno));
  if (count > 0) sent_ += static_cast<std::size_t>(count);
  if (sent_ >= output_.size() - sent_) {  // Erasing moves the rest, so it waits until that is less.
    output_.erase(0, sent_);
    sent_ = 0;
  }
  const bool has_more = !output_.empty();
  if (has_more != waits_for_room_) watch(EPOLL_CTL_MOD, has_more);
}

void Connection::receive(std::span<char> buffer, std::vector<Reply>& replies) {
  const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
  if (count < 0 && errno == EAGAIN) return;
  if (count < 0) throw std::runtime_error("receive: " + error_text(errno));
  if (count == 0) take_end(replies);

  std::string_view input(buffer.data(), static_cast<std::size_t>(count));
  while (!input.empty()) {
    if (unanswered_.empty() || waits_for_end_) {
      throw std::runtime_error("after the expected reply, the server also sent " + shown(input));
    }
    const Request request = unanswered_.front();
    const Verdict verdict = checker_.take(input, exchange_of(request).reply, settings_);
    if (verdict == Verdict::incomplete) return;
    if (settings_.reconnect) {
      waits_for_end_ = true;
    } else {
      replies.push_back({request, verdict});
      unanswered_.pop_front();
      checker_ = {};
    }
  }
}

void Connection::close() {
  socket_.reset();
  output_.clear();
  sent_ = 0;
  unanswered_.clear();
  checker_ = {};
  waits_for_end_ = false;
}

const Exchange& Connection::exchange_of(const Request& request) const {
  return request.is_slow ? settings_.slow : settings_.usual;
}

void Connection::connect() {
  const Address& server = settings_.server;
  const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
  socket_.reset(check(::socket(server.family(), type, 0), "socket"));
  const int on = 1;  // Or a pipelined request would wait for the one before it to be acknowledged.
  check(::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "TCP_NODELAY");
  if (::connect(socket_.get(), server.get(), server.size) < 0 && errno != EINPROGRESS) {
    throw std::runtime_error("connect: " + error_text(errno));
  }
  watch(EPOLL_CTL_ADD, false);
}

void Connection::watch(int operation, bool for_room) {
  epoll_event event{.events = for_room ? EPOLLIN | EPOLLOUT : EPOLLIN, .data = {.ptr = this}};
  check(::epoll_ctl(epoll_, operation, socket_.get(), &event), "epoll_ctl");
  waits_for_room_ = for_room;
}

void Connection::take_end(std::vector<Reply>& replies) {
  if (!waits_for_end_) {
    throw std::runtime_error(unanswered_.empty()
                                 ? "the server closed a connection between requests"
                                 : "the server closed a connection before a whole reply");
  }
  replies.push_back({unanswered_.front(), Verdict::right});
  close();
}

}  // namespace ladder::load
