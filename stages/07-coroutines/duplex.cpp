// The broker's second coroutine. Leave this file until you read about the broker.
//
// A coroutine that waits for a receive cannot be told that there is something to send, and one that
// waits for a send takes no input. So a Session that can be woken, or that wants both at once, gets
// one coroutine to receive, and another to send. Neither resumes the other: the thread's loop does,
// so each runs from one co_await to the next undisturbed.

#include "connection.hpp"

namespace stage07 {

bool Connection::needs_duplex(const Step& step) const {
  return (step.receive && step.send) || session_.can_be_woken();
}

Task Connection::serve_duplex() {
  const Task writer = write_loop();
  co_await read_loop();
  co_await writer;
}

Task Connection::read_loop() {
  for (Step step = next(); !step.close; step = next()) {
    if (step.send && wake_writer_.has_waiter()) wake_soon_();
    if (step.receive) {
      co_await receive();
    } else {
      co_await wake_reader_.wait();
    }
  }
  interrupt();
}

Task Connection::write_loop() {
  for (Step step = next(); !step.close; step = next()) {
    if (step.receive && wake_reader_.has_waiter()) wake_soon_();
    if (step.send) {
      co_await send();
    } else {
      co_await wake_writer_.wait();
    }
  }
  interrupt();
}

void Connection::wake() {
  // While both coroutines wait for the kernel, neither will ask the Session, so we do.
  if (!wake_writer_.has_waiter() && !wake_reader_.has_waiter() && next().close) {
    reader_.interrupt();
    writer_.interrupt();
  }
  wake_writer_.raise();
  wake_reader_.raise();
}

}  // namespace stage07
