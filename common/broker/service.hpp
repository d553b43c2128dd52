#pragma once

#include <chrono>
#include <cstddef>
#include <memory>

#include "net/session.hpp"

namespace ladder::broker {

/// Which buffer of common/sync carries a topic's events.
enum class Channel { mutex, mwcas };

/// The broker's flags.
struct Settings {
  /// For a missing hello, a stalled frame, a peer that stops reading and a half-closed client.
  Duration timeout = std::chrono::seconds(30);
  /// How long a job may be its worker's oldest.
  Duration job_timeout = std::chrono::seconds(30);
  /// The largest body of a request or a reply, in bytes.
  std::size_t max_message = std::size_t{16} << 20;
  /// The budget for all requests and replies held, in bytes.
  std::size_t max_buffered = std::size_t{256} << 20;
  Channel channel = Channel::mutex;
  /// How many events a topic keeps. It is rounded up to a power of two.
  std::size_t topic_capacity = 1024;
  /// The budget for the events that all topics keep, and their slots, in bytes.
  std::size_t max_topic_bytes = std::size_t{256} << 20;
  /// Whether to write a line on stderr for each request answered and each goodbye.
  bool log = false;
};

/// Makes the broker. Its Sessions may run on different threads.
/// Throws UsageError if `max_buffered` is less than twice `max_message`.
std::unique_ptr<Service> make_service(const Settings& settings);

}  // namespace ladder::broker
