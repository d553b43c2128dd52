#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "broker/topic.hpp"

namespace ladder::broker {

/// The most topics that have subscribers at once, and the most that one client subscribes to.
inline constexpr std::size_t max_topics = 4096;
inline constexpr std::size_t max_subscriptions = 256;

class Subscriber;

/// Finds topics by name, and keeps them all within --max-topic-bytes. Any thread may call it.
///
/// A Topic belongs to its subscriptions and ends with the last. Events pass through its channel
/// under none of the locks here, nor the Router's.
class Topics {
 public:
  explicit Topics(const Settings& settings) : settings_(settings) {}

  /// Null if nobody subscribes to it.
  std::shared_ptr<Topic> find(std::string_view name);
  /// Null if it would be one more than `max_topics`.
  std::shared_ptr<Topic> find_or_make(std::string_view name);

  /// Between these two calls, any thread may evict the Subscriber.
  void add(Subscriber& subscriber);
  void remove(Subscriber& subscriber);
  /// While too much is kept, evicts the Subscriber that is furthest behind.
  void enforce_budget();

  std::size_t kept_bytes() const { return kept_bytes_; }

 private:
  void end(Topic* topic);

  const Settings& settings_;
  std::atomic<std::size_t> kept_bytes_ = 0;

  // Locks are taken in this order: subscribers_mutex_, a Subscriber's own, names_mutex_.
  std::mutex subscribers_mutex_;
  std::set<Subscriber*> subscribers_;
  std::mutex names_mutex_;
  std::map<std::string, std::weak_ptr<Topic>, std::less<>> by_name_;
};

}  // namespace ladder::broker
