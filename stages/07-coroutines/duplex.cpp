// A connection's second coroutine. HTTP never needs it, so you may read this file later.
//
// A coroutine that waits for a receive cannot send, and one that waits for a send takes no input.
// So when the Session asks for the operation that serve() is not waiting for, a second coroutine
// starts. From then on one of the two receives, and the other sends.

#include "connection.hpp"

namespace stage07 {

bool Connection::is_duplex() const {
  return reader_ || writer_;
}

// The first coroutine takes the job that the second does not have.
Task Connection::serve_duplex() {
  return writer_ ? read_loop() : write_loop();
}

Task Connection::read_loop() {
  for (Step step = next(); !step.close; step = next()) {
    if (step.receive) {
      co_await receive();
    } else {
      co_await wake_reader_.wait();
    }
  }
}

Task Connection::write_loop() {
  for (Step step = next(); !step.close; step = next()) {
    if (step.send) {
      co_await send();
    } else {
      co_await wake_writer_.wait();
    }
  }
}

// Resumes or starts coroutines until all that the latest Step asks for is in flight. No coroutine
// calls this: the other one would run in the middle of it, and make its Step out of date.
void Connection::wake() {
  while (true) {
    const bool sending = send_done_.has_waiter();
    const bool must_send = step_.send && !sending;
    const bool must_receive = step_.receive && !receive_done_.has_waiter();

    if (must_send && !is_duplex()) {
      writer_.emplace(write_loop());
    } else if (must_receive && sending && !is_duplex()) {
      reader_.emplace(read_loop());
    } else if (must_send && wake_writer_.has_waiter()) {
      wake_writer_.raise();
    } else if (must_receive && wake_reader_.has_waiter()) {
      wake_reader_.raise();
    } else {
      return;
    }
  }
}

}  // namespace stage07
