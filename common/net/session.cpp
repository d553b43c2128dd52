#include "net/session.hpp"

namespace ladder {

Step Session::next(TimePoint now, bool input_waiting) {
  input_waiting_ = input_waiting;
  Step step = ending_ ? Step{} : plan(now);
  if (step.close && !ending_) close();
  if (ending_) return {.close = true};
  if (input_ended_) step.receive = false;
  return step;
}

void Session::received(std::string_view bytes) {
  if (input_ended_) return;
  input_ended_ = bytes.empty();
  if (ending_) return;
  if (input_ended_) {
    on_end_of_input();
  } else {
    on_input(bytes);
  }
}

void Session::stop() {
  if (stopping_) return;
  stopping_ = true;
  if (!ending_) on_stop();
}

void Session::finish(Duration timeout) {
  if (!ending_) ending_ = {.timeout = timeout};
}

void Session::linger(Duration timeout) {
  if (!ending_) ending_ = {.timeout = timeout, .linger = linger_time};
}

}  // namespace ladder
