#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "broker/message.hpp"
#include "broker/queue.hpp"
#include "broker/topics.hpp"

namespace ladder::broker {

/// One client's use of topics: what it publishes, and what it has subscribed to. Its Session
/// owns it, and alone calls all but the last two methods.
class Subscriber {
 public:
  /// `waker` is not called once the Subscriber is destroyed.
  Subscriber(Topics& topics, BodyPool& pool, Waker waker);
  ~Subscriber();

  /// Acts on a subscribe, an unsubscribe or an event.
  std::optional<Goodbye> act_on(Kind kind, Body payload);
  /// Whether a whole batch is waiting to be collected. A client that never reads could make its
  /// confirmations pile up, so no subscribe or unsubscribe should be read now.
  bool full() const;
  /// The next batch of frames for the client. The Session collects again when those have left, or
  /// if there were none, when it is woken. Until then, events stay in their channels.
  Queue<Message> collect();
  /// The goodbye, once it has been evicted.
  std::optional<Goodbye> eviction() const;

  /// How much of what the topics keep it has yet to collect.
  std::uint64_t bytes_behind();
  /// Ends its subscriptions, and wakes its Session.
  void evict();

 private:
  struct Subscription {
    std::shared_ptr<Topic> topic;
    std::uint64_t read_to = 0;                // in the topic's published_bytes()
    std::atomic<bool> ready = true;           // false while it is parked in the channel
    std::unique_ptr<EventReceiver> receiver;  // last, so that it is destroyed first
  };

  std::optional<Goodbye> publish(Body payload);
  std::optional<Goodbye> subscribe(std::string_view name);
  void unsubscribe(std::string_view name);
  std::list<Subscription>::iterator find(std::string_view name);
  bool read(Subscription& subscription);
  void post(Kind kind, Body payload);

  Topics& topics_;
  BodyPool& pool_;
  const Waker waker_;
  std::weak_ptr<Topic> last_published_;
  Queue<Message> batch_;
  std::size_t batch_bytes_ = 0;

  std::atomic<bool> any_ready_ = false;
  std::atomic<bool> evicted_ = false;
  std::mutex mutex_;  // guards the subscriptions against an eviction
  std::list<Subscription> subscriptions_;
};

}  // namespace ladder::broker
