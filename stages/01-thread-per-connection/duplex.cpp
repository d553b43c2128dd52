// A connection's second thread. HTTP never needs it, so you may read this file later.
//
// A thread that is blocked in recv() cannot be told that there is something to send, and one that
// is blocked in a send takes no input. So a Session that can be woken, or that wants both at once,
// gets one thread to receive, and another to send.

#include <sys/socket.h>

#include <system_error>
#include <thread>

#include "connection.hpp"

namespace stage01 {

bool Connection::needs_duplex(const Step& step) {
  // One send usually takes all the output, and is far cheaper than a thread. So we try one first.
  const bool wants_both = step.receive && step.send;
  const bool still_wants_both = wants_both && wanted_both_;
  wanted_both_ = wants_both;
  return still_wants_both || session_->can_be_woken();
}

void Connection::serve_duplex() {
  std::jthread writer;
  while (!writer.joinable() && !next().close) {
    try {
      writer = std::jthread([this] { write_loop(); });
    } catch (const std::system_error&) {
      // There is no thread to be had, so this one both sends and receives until there is. It must
      // not just wait: all the other threads may be here too, and then none would ever end.
      const Step step = next();
      const TimePoint soon = Clock::now() + accept_pause;
      if (step.send) send();
      step.receive ? receive(soon) : wake_reader_.wait_until(soon);
    }
  }
  read_loop();
}

void Connection::read_loop() {
  for (Step step = next(); !step.close; step = next()) {
    if (step.send) wake_writer_.raise();
    if (step.receive) {
      receive(step.deadline);
    } else {
      wake_reader_.wait_until(step.deadline);
    }
  }
  release_threads();
}

void Connection::write_loop() {
  for (Step step = next(); !step.close; step = next()) {
    if (step.send) {
      send();
      wake_reader_.raise();  // there may be room for input again
    } else {
      wake_writer_.wait_until(step.deadline);
    }
  }
  release_threads();
}

void Connection::wake() {
  wake_reader_.raise();
  wake_writer_.raise();
}

// Whichever thread learns first that the Session is over ends the other's wait.
void Connection::release_threads() {
  ::shutdown(socket_.get(), SHUT_RDWR);
  wake();
}

}  // namespace stage01
