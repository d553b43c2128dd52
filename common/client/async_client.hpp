#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "client/types.hpp"

namespace ladder::uring {
class Ring;
}

namespace ladder::client {

/// A client made of handlers on a Ring, which must outlive it. Only the Ring's thread uses it.
///
/// It connects when a call needs it to. With no call unanswered it leaves nothing in flight, so
/// Ring::run() returns.
class AsyncClient {
 public:
  /// May make further calls, move the body out, or destroy the AsyncClient. What it throws comes
  /// out of Ring::run_once(), and the other calls go on.
  using Callback = std::function<void(Reply&)>;

  /// Blocks while the host's name is looked up, and throws Error if there is none such.
  explicit AsyncClient(uring::Ring& ring, Options options = {});
  /// Gives up on the unanswered calls, without calling their callbacks.
  ~AsyncClient();
  AsyncClient(const AsyncClient&) = delete;
  AsyncClient& operator=(const AsyncClient&) = delete;

  /// Copies `request` and starts a call. `done` is called once, from the Ring, with the reply or
  /// the error. Throws std::length_error past `max_calls`.
  CallId call(std::string_view request, Callback done);

  /// The calls whose callbacks have yet to be called.
  std::size_t unanswered() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace ladder::client
