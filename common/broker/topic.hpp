#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "broker/body.hpp"
#include "broker/service.hpp"
#include "sync/received.hpp"

namespace ladder::broker {

class Topic;

/// Counts an event against --max-topic-bytes for as long as its channel keeps it. The charge moves
/// with the event, and a subscriber's copy carries none.
class KeptCharge {
 public:
  KeptCharge(Topic& topic, std::size_t bytes);
  KeptCharge(const KeptCharge& other) noexcept : topic_(other.topic_) {}
  KeptCharge(KeptCharge&& other) noexcept
      : topic_(other.topic_), bytes_(std::exchange(other.bytes_, 0)) {}
  KeptCharge& operator=(KeptCharge other) noexcept {
    std::swap(topic_, other.topic_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~KeptCharge();

 private:
  Topic* topic_;
  std::size_t bytes_ = 0;
};

/// What a topic's channel carries. It must not outlive its Topic.
struct Event {
  Body payload;                ///< As it came and as it will leave, with the topic in front.
  std::uint64_t published_to;  ///< Topic::published_bytes() just after it.
  KeptCharge charge;
};

/// The receiving end of either kind of channel, as sync::Receiver.
class Feed {
 public:
  virtual ~Feed() = default;
  virtual sync::Received<Event> poll() = 0;
};

/// A name and a broadcast channel. Any thread may call it, and it must outlive its Feeds.
class Topic {
 public:
  /// It adds what it keeps to `all_kept_bytes`.
  static std::unique_ptr<Topic> make(std::string name, const Settings& settings,
                                     std::atomic<std::size_t>& all_kept_bytes);
  virtual ~Topic() = default;

  void publish(Body payload);
  /// As sync::Sender::subscribe().
  virtual std::unique_ptr<Feed> subscribe(Waker waker) = 0;

  const std::string& name() const { return name_; }
  /// These two include bookkeeping.
  std::uint64_t published_bytes() const { return published_bytes_; }
  std::size_t kept_bytes() const { return kept_bytes_; }

 protected:
  Topic(std::string name, std::atomic<std::size_t>& all_kept_bytes)
      : name_(std::move(name)), all_kept_bytes_(all_kept_bytes) {}

 private:
  friend class KeptCharge;

  virtual void send(Event event) = 0;

  const std::string name_;
  std::atomic<std::size_t>& all_kept_bytes_;
  std::atomic<std::size_t> kept_bytes_ = 0;
  std::atomic<std::uint64_t> published_bytes_ = 0;
};

}  // namespace ladder::broker
