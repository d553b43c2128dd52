#include "client/client.hpp"

#include "client/core/calls.hpp"
#include "client/core/connecting.hpp"
#include "client/core/connection.hpp"

namespace ladder::client {
namespace {

// Small requests are held until there are this many, or this many bytes of them. A larger batch
// would save few system calls, and would leave the broker idle while we fill it.
constexpr std::size_t batch_requests = 128;
constexpr std::size_t batch_bytes = 64 * 1024;

}  // namespace

class Client::State {
 public:
  explicit State(Options options)
      : options_(checked(std::move(options))), calls_(options_.timeout) {
    connect();
  }
  ~State() { disconnect(); }

  CallId send(std::string_view request) {
    // Nobody reads an idle connection, so the broker may have left long ago.
    const bool idle = connection_ && !calls_.outstanding();
    if (idle && has_ended(connection_->socket(), connection_->reader)) disconnect();
    if (!connection_) connect();
    OutputQueue& queue = connection_->queue;
    if (queue.empty()) held_requests_ = 0;
    const CallId id = calls_.start(queue, request.size());
    ++held_requests_;
    const bool batch_is_full = held_requests_ == batch_requests || queue.size() >= batch_bytes;
    if (batch_is_full || request.size() >= OutputQueue::large_bytes) {
      connection_->flush(request);
      held_requests_ = 0;
    } else {
      queue.add(request);
    }
    return id;
  }

  void flush() {
    if (connection_) connection_->flush();
  }

  Reply& receive() {
    if (unanswered() == 0) throw std::logic_error("receive() needs an unanswered send()");
    Calls::Ended* ended = calls_.next_failed();
    while (ended == nullptr) {
      try {
        ended = calls_.next_answered(connection_->reader);
        if (ended == nullptr && !connection_->exchange(calls_.deadline())) {
          calls_.expire(Clock::now());
        }
        calls_.check_not_stalled(connection_->queue);
      } catch (const Error& error) {
        disconnect();
        calls_.fail_all(error);
      }
      if (ended == nullptr) ended = calls_.next_failed();
    }
    return ended->reply;
  }

  std::size_t unanswered() const { return calls_.unanswered(); }

 private:
  void connect() { connection_.emplace(options_, broker::FrameStart::client_hello()); }

  void disconnect() {
    if (connection_ && calls_.outstanding()) reset_on_close(connection_->socket());
    connection_.reset();
  }

  Options options_;
  Calls calls_;
  std::optional<Connection> connection_;
  std::size_t held_requests_ = 0;
};

Client::Client(Options options) : state_(std::make_unique<State>(std::move(options))) {}
Client::~Client() = default;
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;

std::string Client::call(std::string_view request) {
  if (unanswered() > 0) throw std::logic_error("receive() the replies to send() before a call()");
  send(request);
  Reply& reply = receive();
  if (reply.error) throw *reply.error;
  return std::move(reply.body);
}

CallId Client::send(std::string_view request) {
  return state_->send(request);
}

void Client::flush() {
  state_->flush();
}

Reply& Client::receive() {
  return state_->receive();
}

std::size_t Client::unanswered() const {
  return state_->unanswered();
}

}  // namespace ladder::client
