#include "net/session.hpp"

#include <algorithm>

namespace ladder {

Step Session::next(TimePoint now) {
  if (now >= close_by_) close();
  Step step = phase_ == Phase::open ? plan(now) : Step{};

  if (phase_ == Phase::ending_output) {
    phase_ = Phase::lingering;
    close_by_ = std::min(close_by_, now + linger_time);
    step = {.end_output = true};
  }
  if (phase_ == Phase::lingering) {
    step.receive = true;
    if (input_ended_) close();
  }
  if (phase_ == Phase::closed) return {.close = true};

  if (input_ended_) step.receive = false;
  step.deadline = std::min(step.deadline, close_by_);
  return step;
}

void Session::received(std::string_view bytes) {
  if (input_ended_) return;
  input_ended_ = bytes.empty();
  if (phase_ != Phase::open) return;
  if (input_ended_) {
    on_end_of_input();
  } else {
    on_input(bytes);
  }
}

void Session::stop(TimePoint now) {
  if (stopping_) return;
  stopping_ = true;
  close_by_ = std::min(close_by_, now + stop_time);
  if (phase_ == Phase::open) on_stop();
}

void Session::linger() {
  if (phase_ == Phase::open) phase_ = Phase::ending_output;
}

}  // namespace ladder
