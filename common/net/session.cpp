#include "net/session.hpp"

#include <stdexcept>

#include "net/surroundings.hpp"

namespace ladder {
namespace {

// Those of a Session that nobody has given any, as in its constructor or in a unit test.
class NoSurroundings final : public Surroundings {
 public:
  std::optional<Address> peer_address() const override { return std::nullopt; }
  bool peer_has_reset() const override { return false; }
  void connect(const Address& /*address*/, Duration /*timeout*/, OpenSession /*open*/) override {
    throw std::logic_error("a Session cannot connect before its first plan()");
  }
  bool submit(std::shared_ptr<PoolWork> /*work*/) override {
    throw std::logic_error("a Session cannot use the pool before its first plan()");
  }
};

}  // namespace

Step Session::next(TimePoint now, bool input_waiting) {
  input_waiting_ = input_waiting;
  Step step = ending_ ? Step{} : plan(now);
  if (step.close && !ending_) close();
  if (ending_) return {.close = true};
  if (input_ended_) step.receive = false;
  if (output_ended_) step.send = false;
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

void Session::connect_failed(std::error_code error) {
  connect_by_ = never;
  if (ending_) return;
  close();
  on_connect_failed(error);
}

Surroundings& Session::surroundings() const {
  static NoSurroundings none;
  return surroundings_ != nullptr ? *surroundings_ : none;
}

void Session::close_with_reset() {
  ends_with_reset_ = true;
  close();
}

void Session::finish(Duration timeout) {
  if (!ending_) ending_ = {.timeout = timeout};
}

void Session::linger(Duration timeout) {
  if (!ending_) ending_ = {.timeout = timeout, .linger = linger_time};
}

}  // namespace ladder
