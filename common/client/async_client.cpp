#include "client/async_client.hpp"

#include "client/core/calls.hpp"
#include "client/core/connecting.hpp"
#include "client/core/connection.hpp"
#include "client/core/ring_connection.hpp"

namespace ladder::client {

class AsyncClient::State : public CompletionListener, public std::enable_shared_from_this<State> {
 public:
  State(uring::Ring& ring, Options options)
      : ring_(ring),
        options_(checked(std::move(options))),
        addresses_(find_broker(options_)),
        calls_(options_.timeout) {}

  CallId call(std::string_view request, Callback done) {
    if (!done) throw std::invalid_argument("a call needs a callback");
    // Nobody reads an idle connection, so the broker may have left long ago.
    if (idle() && has_ended(connection_->socket(), connection_->reader())) disconnect();
    if (!connection_) {
      connection_.emplace(ring_, *this, options_, addresses_, broker::FrameStart::client_hello());
    }
    const CallId id = calls_.start(connection_->queue(), request.size(), std::move(done));
    connection_->queue().add(request);
    // Nothing is sent yet, so that this request can leave together with the next.
    if (!advancing_) {
      connection_->call_back_to_send();
      set_timer();
    }
    return id;
  }

  std::size_t unanswered() const { return calls_.unanswered(); }

  void close() {
    closed_ = true;
    disconnect();
  }

 private:
  bool idle() const {
    return connection_ && connection_->connected() && !connection_->receiving() &&
           !calls_.outstanding();
  }

  void advance() override {
    const auto keep_alive = shared_from_this();  // a callback may destroy the AsyncClient
    advancing_ = true;
    try {
      run_callbacks();
    } catch (...) {
      advancing_ = false;
      timer_.emplace(ring_, *this, Clock::now());  // to come back for the rest
      throw;
    }
    advancing_ = false;
    if (closed_) return;
    if (connection_ && unanswered() > 0) {
      connection_->send();
      connection_->receive();
    }
    set_timer();
  }

  void run_callbacks() {
    while (!closed_) {
      Calls::Ended* ended = next_ended();
      if (ended == nullptr) return;
      const Callback done = std::move(ended->done);
      done(ended->reply);
    }
  }

  Calls::Ended* next_ended() {
    try {
      if (connection_) {
        connection_->check_alive();
        if (!connection_->receiving()) {
          if (Calls::Ended* ended = calls_.next_answered(connection_->reader())) return ended;
        }
        if (timer_ && timer_->expired()) calls_.expire(Clock::now());
        calls_.check_not_stalled(connection_->queue());
      }
    } catch (const Error& error) {
      disconnect();
      calls_.fail_all(error);
    }
    return calls_.next_failed();
  }

  // Keeps a timer that is already set. Deadlines only move later, so that timer is never too late.
  void set_timer() {
    if (unanswered() == 0) {
      timer_.reset();
    } else if (!timer_ || timer_->expired()) {
      timer_.emplace(ring_, *this, calls_.deadline());
    }
  }

  void disconnect() {
    if (connection_ && calls_.outstanding()) reset_on_close(connection_->socket());
    connection_.reset();
  }

  uring::Ring& ring_;
  Options options_;
  std::vector<Address> addresses_;
  Calls calls_;
  std::optional<RingConnection> connection_;
  std::optional<Timer> timer_;
  bool advancing_ = false;
  bool closed_ = false;
};

AsyncClient::AsyncClient(uring::Ring& ring, Options options)
    : state_(std::make_shared<State>(ring, std::move(options))) {}

AsyncClient::~AsyncClient() {
  state_->close();
}

CallId AsyncClient::call(std::string_view request, Callback done) {
  return state_->call(request, std::move(done));
}

std::size_t AsyncClient::unanswered() const {
  return state_->unanswered();
}

}  // namespace ladder::client
