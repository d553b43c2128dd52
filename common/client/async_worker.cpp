#include "client/async_worker.hpp"

#include "client/core/connecting.hpp"
#include "client/core/jobs.hpp"
#include "client/core/ring_connection.hpp"

namespace ladder::client {

class AsyncWorker::State : public CompletionListener {
 public:
  State(uring::Ring& ring, Function function, Options options)
      : ring_(ring),
        options_(checked(std::move(options))),
        addresses_(find_broker(options_)),
        jobs_(std::move(function), options_) {
    connect();
  }

  // Closes the connection later, from a timer, because the worker's function may be the caller.
  void stop() {
    if (jobs_.stopping()) return;
    jobs_.stop();
    timer_.emplace(ring_, *this, Clock::now());
  }

 private:
  void advance() override {
    try {
      if (jobs_.stopping()) return close_gracefully();
      if (!connection_) return connect();
      work();
    } catch (const Error& error) {
      connection_.reset();
      timer_.reset();
      if (jobs_.stopping()) return;
      const TimePoint retry_time = jobs_.failed(error);
      if (!jobs_.stopping()) timer_.emplace(ring_, *this, retry_time);
    }
  }

  void connect() {
    const auto hello = broker::FrameStart::worker_hello(options_.window);
    connection_.emplace(ring_, *this, options_, addresses_, hello);
    reported_connection_ = false;
  }

  void work() {
    connection_->check_alive();
    if (!connection_->connected()) return;
    // While a job waits for earlier replies, the end of their send will bring us back here.
    if (!connection_->receiving()) {
      FrameReader& reader = connection_->reader();
      if (connection_->all_sent()) jobs_.answer(reader, connection_->queue());
      if (!reader.has_frame()) connection_->receive();
    }
    connection_->send();
    if (std::exchange(reported_connection_, true)) return;
    if (jobs_.needs_empty_send_buffer()) connection_->wait_for_empty_send_buffer();
    jobs_.connected();
  }

  // As Connection::close_gracefully() does: send the rest, end our half, and read until the broker
  // ends its.
  void close_gracefully() {
    if (!std::exchange(closing_, true)) {
      timer_.emplace(ring_, *this, Clock::now() + stop_timeout);
      if (connection_) connection_->queue().add(worker_goodbye().bytes());
    }
    if (!connection_ || !connection_->connected() || timer_->expired()) {
      connection_.reset();
      timer_.reset();
      return;
    }
    connection_->check_alive();
    if (connection_->queue().empty()) connection_->queue().end();
    if (connection_->queue().empty()) ::shutdown(connection_->socket(), SHUT_WR);
    connection_->send();
    if (connection_->receiving()) return;
    while (connection_->reader().next() != nullptr) continue;
    connection_->receive();
  }

  uring::Ring& ring_;
  Options options_;
  std::vector<Address> addresses_;
  Jobs jobs_;
  std::optional<RingConnection> connection_;
  std::optional<Timer> timer_;
  bool reported_connection_ = false;
  bool closing_ = false;
};

AsyncWorker::AsyncWorker(uring::Ring& ring, Function function, Options options)
    : state_(std::make_unique<State>(ring, std::move(function), std::move(options))) {}
AsyncWorker::~AsyncWorker() = default;

void AsyncWorker::stop() {
  state_->stop();
}

}  // namespace ladder::client
