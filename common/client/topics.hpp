#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "client/types.hpp"

// Each class owns one connection, and one thread uses it at a time. After one Error, every call
// throws it again, since events may have been lost.
namespace ladder::client {

/// Throws std::invalid_argument unless `topic` has 1 to 255 bytes and `body` at most 64 KiB.
void check_event(std::string_view topic, std::string_view body = {});

/// Publishes events. It reconnects only if its connection ended with every event confirmed.
class Publisher {
 public:
  /// Connects, or throws Error.
  explicit Publisher(Options options = {});
  /// Calls confirm() if that is due, but cannot report a failure.
  ~Publisher();

  /// Copies an event. Events are held until there are 64 KiB of them, so that they leave together.
  /// Throws as check_event() does, or Error.
  void publish(std::string_view topic, std::string_view body);
  /// Writes all that is held. Throws Error.
  void flush();
  /// Returns once the broker has put every event so far in its topic. Throws Error.
  void confirm();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// An event, or word that some were missed.
struct Event {
  std::string topic;
  std::string body;
  std::uint64_t missed = 0;  ///< If not 0, this stands for that many events, and has no body.
};

/// Receives the events of any number of topics.
class Subscriber {
 public:
  /// Connects, or throws Error.
  explicit Subscriber(Options options = {});
  ~Subscriber();

  /// Returns once the subscription is in force. Throws as check_event() does, or Error.
  void subscribe(std::string_view topic);
  /// Likewise. receive() still returns the events that came before the broker's confirmation.
  void unsubscribe(std::string_view topic);

  /// Waits for the next Event, which is the Subscriber's and is reused by the next call. Returns
  /// null after stop(), or if none has come within `timeout`, which may be 0. Throws Error.
  Event* receive(std::chrono::nanoseconds timeout = std::chrono::nanoseconds::max());
  /// Makes receive() return null, now and from now on. Any thread may call it.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ladder::client
