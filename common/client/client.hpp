#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "client/types.hpp"

namespace ladder::client {

/// Sends requests to the broker, and blocks for their replies. One thread uses it at a time.
///
/// It owns one connection. If that ends, the unanswered calls fail and the next one reconnects; no
/// request is ever sent twice. A connection that ends between calls fails none.
class Client {
 public:
  /// Connects, or throws Error.
  explicit Client(Options options = {});
  /// Gives up on the unanswered calls.
  ~Client();
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;

  /// One round trip. Throws Error if it fails, and std::logic_error unless unanswered() is 0.
  std::string call(std::string_view request);

  /// Starts a call without waiting for it, and keeps no pointer to `request`. Small requests are
  /// held until receive() or flush(), or until 128 requests or 64 KiB are held, so that they
  /// leave together. Throws Error if it cannot reconnect, and std::length_error past `max_calls`.
  CallId send(std::string_view request);
  /// Writes as much of what is held as the socket takes now. receive() writes the rest.
  void flush();
  /// Waits for whichever call ends next; a failure is in Reply::error. The Reply is the Client's,
  /// and is reused by the next receive() or call(), but its body may be moved out. Throws
  /// std::logic_error if unanswered() is 0.
  Reply& receive();

  /// The calls that receive() has yet to return.
  std::size_t unanswered() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ladder::client
