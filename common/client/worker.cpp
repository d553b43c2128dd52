#include "client/worker.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include "client/core/connecting.hpp"
#include "client/core/connection.hpp"
#include "client/core/jobs.hpp"
#include "net/error.hpp"

namespace ladder::client {

class Worker::State {
 public:
  State(Function function, Options options)
      : options_(checked(std::move(options))),
        jobs_(std::move(function), options_),
        stop_fd_(check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {}

  void run() {
    while (!jobs_.stopping()) {
      try {
        work();
      } catch (const Error& error) {
        if (!jobs_.stopping()) wait_for(-1, 0, stop_fd_.get(), jobs_.failed(error));
      }
    }
  }

  // A busy worker sees the flag, and a waiting one the descriptor.
  void stop() {
    jobs_.stop();
    ::eventfd_write(stop_fd_.get(), 1);
  }

 private:
  // The life of one connection.
  void work() {
    const auto hello = broker::FrameStart::worker_hello(options_.window);
    Connection connection(options_, hello, stop_fd_.get());
    if (jobs_.needs_empty_send_buffer()) poll_for_empty_send_buffer(connection.socket());
    jobs_.connected();
    while (!jobs_.stopping()) {
      if (!connection.reader.has_frame()) {
        connection.exchange(never);
      } else if (send_replies(connection)) {
        jobs_.answer(connection.reader, connection.queue);
      }
    }
    connection.queue.add(worker_goodbye().bytes());
    connection.close_gracefully(Clock::now() + stop_timeout);
  }

  // Returns false on a stop.
  bool send_replies(Connection& connection) {
    if (!connection.send_all()) return false;
    if (!jobs_.needs_empty_send_buffer()) return true;
    return wait_for(connection.socket(), POLLOUT, stop_fd_.get(), never) != 0;
  }

  Options options_;
  Jobs jobs_;
  Fd stop_fd_;
};

Worker::Worker(Function function, Options options)
    : state_(std::make_unique<State>(std::move(function), std::move(options))) {}
Worker::~Worker() = default;

void Worker::run() {
  state_->run();
}

void Worker::stop() {
  state_->stop();
}

}  // namespace ladder::client
