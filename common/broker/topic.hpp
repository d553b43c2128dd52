#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <utility>

#include "broker/body.hpp"
#include "broker/service.hpp"
#include "broker/writer_first_mutex.hpp"
#include "sync/received.hpp"

namespace ladder::broker {

class Topic;

/// What --max-topic-bytes counts for an event besides its payload, and for a slot in a channel.
inline constexpr std::size_t event_header_bytes = 64;
inline constexpr std::size_t slot_bytes = 128;

/// What all the topics share.
struct TopicTotals {
  std::atomic<std::size_t> kept_bytes = 0;  ///< Events, and each topic's slots after its first.
  std::atomic<std::size_t> subscriptions = 0;
  std::atomic<bool> stopping = false;
};

/// Counts an event against --max-topic-bytes for as long as its channel keeps it. The charge moves
/// with the event, and a subscriber's copy carries none.
class EventCharge {
 public:
  EventCharge(Topic& topic, std::size_t bytes);
  EventCharge(const EventCharge& other) noexcept : topic_(other.topic_) {}
  EventCharge(EventCharge&& other) noexcept
      : topic_(other.topic_), bytes_(std::exchange(other.bytes_, 0)) {}
  EventCharge& operator=(EventCharge other) noexcept {
    std::swap(topic_, other.topic_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~EventCharge();

 private:
  Topic* topic_;
  std::size_t bytes_ = 0;
};

/// What a topic's channel carries. It must not outlive its Topic.
struct Event {
  Body payload;                ///< As it came and as it will leave, with the topic in front.
  std::uint64_t published_to;  ///< Topic::published_bytes() just after it.
  EventCharge charge;
};

/// The receiving end of either kind of channel, as sync::Receiver.
class EventReceiver {
 public:
  virtual ~EventReceiver() = default;
  /// The caller holds Topic::lock_shared().
  virtual sync::Received<Event> poll() = 0;
};

/// A name and a broadcast channel. Any thread may call it, and it must outlive its EventReceivers.
///
/// The channel starts with one slot and doubles whenever it is full, up to --topic-capacity. So a
/// topic whose subscribers keep up costs almost nothing.
class Topic {
 public:
  static std::unique_ptr<Topic> make(std::string name, const Settings& settings,
                                     TopicTotals& totals);
  virtual ~Topic();

  void publish(Body payload);
  /// As sync::Sender::subscribe().
  virtual std::unique_ptr<EventReceiver> subscribe(Waker waker) = 0;

  /// To be held while using the channel. Many threads can hold it at once, but each only once.
  [[nodiscard]] std::shared_lock<WriterFirstMutex> lock_shared() {
    return std::shared_lock(mutex_);
  }
  /// To be held while resizing the channel or leaving it.
  [[nodiscard]] std::unique_lock<WriterFirstMutex> lock_exclusive() {
    return std::unique_lock(mutex_);
  }
  /// Frees the slots that its events do not need.
  void shrink() noexcept;

  const std::string& name() const { return name_; }
  /// These two include the events' headers.
  std::uint64_t published_bytes() const { return published_bytes_; }
  std::size_t kept_bytes() const { return kept_bytes_; }
  TopicTotals& totals() { return totals_; }

 protected:
  Topic(std::string name, std::size_t capacity, TopicTotals& totals);

 private:
  friend class EventCharge;

  virtual void send(Event event) = 0;
  virtual void resize(std::size_t slots) = 0;

  std::size_t slots_needed() const;
  void fit_slots();

  const std::string name_;
  const std::size_t capacity_;
  TopicTotals& totals_;
  std::atomic<std::size_t> kept_events_ = 0;  // including those about to be sent
  std::atomic<std::size_t> kept_bytes_ = 0;
  std::atomic<std::uint64_t> published_bytes_ = 0;

  WriterFirstMutex mutex_;
  std::atomic<std::size_t> slots_ = 1;
};

}  // namespace ladder::broker
