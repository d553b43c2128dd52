#include "broker/subscriber.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "broker/budget.hpp"

namespace ladder::broker {
namespace {

// Enough to make a write worth its cost. What has been collected is outside every budget.
constexpr std::size_t full_batch_bytes = 128 * 1024;

}  // namespace

Subscriber::Subscriber(Topics& topics, BodyPool& pool, Waker waker)
    : topics_(topics), pool_(pool), waker_(std::move(waker)) {
  topics_.add(*this);
}

// The subscriptions are destroyed next, and each waits for any sender that is inside its waker.
Subscriber::~Subscriber() {
  topics_.remove(*this);
}

std::optional<Goodbye> Subscriber::act_on(Kind kind, Body payload) {
  if (kind == Kind::event) return publish(std::move(payload));
  const std::lock_guard lock(mutex_);
  if (kind == Kind::unsubscribe) {
    unsubscribe(payload.view());
  } else if (auto goodbye = subscribe(payload.view())) {
    return goodbye;
  }
  post(kind, std::move(payload));
  return std::nullopt;
}

std::optional<Goodbye> Subscriber::publish(Body payload) {
  const std::optional<TopicPayload> event = split_topic(payload.view());
  if (!event) return Goodbye{Code::bad_frame, "an event must start with a topic of 1 to 255 bytes"};
  if (event->rest.size() > max_event_bytes) {
    return Goodbye{Code::too_large, fmt::format("an event's body of {} bytes is over {}",
                                                event->rest.size(), max_event_bytes)};
  }
  std::shared_ptr<Topic> topic = last_published_.lock();
  if (!topic || topic->name() != event->topic) last_published_ = topic = topics_.find(event->topic);
  if (!topic) return std::nullopt;
  topic->publish(std::move(payload));
  topics_.enforce_budget();
  return std::nullopt;
}

std::optional<Goodbye> Subscriber::subscribe(std::string_view name) {
  const auto refusal = [](std::string_view who, std::size_t most, std::string_view what) {
    return Goodbye{Code::too_large, fmt::format("{} may have at most {} {}", who, most, what)};
  };
  if (find(name) != subscriptions_.end()) return std::nullopt;
  if (subscriptions_.size() == max_subscriptions) {
    return refusal("a client", max_subscriptions, "subscriptions");
  }
  std::shared_ptr<Topic> topic = topics_.find_or_make(name);
  if (!topic) return refusal("the broker", max_topics, "topics");

  Subscription& subscription = subscriptions_.emplace_back();
  subscription.topic = std::move(topic);
  subscription.read_to = subscription.topic->published_bytes();
  try {
    subscription.receiver = subscription.topic->subscribe([this, &subscription] {
      subscription.ready = true;
      if (!any_ready_.exchange(true)) waker_();
    });
  } catch (const std::length_error&) {
    subscriptions_.pop_back();
    return refusal("a topic", sync::max_receivers, "subscribers");
  }
  any_ready_ = true;
  return std::nullopt;
}

void Subscriber::unsubscribe(std::string_view name) {
  const auto subscription = find(name);
  if (subscription == subscriptions_.end()) return;
  read(*subscription);
  subscriptions_.erase(subscription);
}

std::list<Subscriber::Subscription>::iterator Subscriber::find(std::string_view name) {
  return std::find_if(subscriptions_.begin(), subscriptions_.end(),
                      [&](const Subscription& each) { return each.topic->name() == name; });
}

bool Subscriber::full() const {
  return batch_bytes_ >= full_batch_bytes;
}

// Clears each flag before reading its channel, so an event that comes meanwhile sets it again.
Queue<Message> Subscriber::collect() {
  if (any_ready_.exchange(false)) {
    const std::lock_guard lock(mutex_);
    for (auto each = subscriptions_.begin(); each != subscriptions_.end(); ++each) {
      if (!each->ready || !each->ready.exchange(false) || read(*each)) continue;
      each->ready = true;
      any_ready_ = true;
      // The next batch starts after this one, so a busy topic cannot starve the others.
      subscriptions_.splice(subscriptions_.end(), subscriptions_, subscriptions_.begin(),
                            std::next(each));
      break;
    }
  }
  batch_bytes_ = 0;
  return std::exchange(batch_, {});
}

// Returns true if it ran out of events and parked, and false if it ran out of room.
bool Subscriber::read(Subscription& subscription) {
  const auto lock = subscription.topic->lock_shared();
  while (!full()) {
    sync::Received<Event> received = subscription.receiver->poll();
    if (received.value) {
      subscription.read_to = received.value->published_to;
      post(Kind::event, std::move(received.value->payload));
    } else if (received.status == sync::Status::lagged) {
      post(Kind::lagged, pool_.copy(lagged_payload(subscription.topic->name(), received.missed)));
    } else {
      return true;
    }
  }
  return false;
}

void Subscriber::post(Kind kind, Body payload) {
  batch_bytes_ += payload.size() + bookkeeping_bytes;
  batch_.push_back({.body = std::move(payload), .topic_kind = kind});
}

std::optional<Goodbye> Subscriber::eviction() const {
  if (!evicted_) return std::nullopt;
  return Goodbye{Code::timed_out, "this subscriber was the furthest behind at --max-topic-bytes"};
}

std::uint64_t Subscriber::bytes_behind() {
  const std::lock_guard lock(mutex_);
  std::uint64_t bytes = 0;
  for (const Subscription& each : subscriptions_) {
    const std::uint64_t unread = each.topic->published_bytes() - each.read_to;
    bytes += std::min<std::uint64_t>(unread, each.topic->kept_bytes());
  }
  return bytes;
}

void Subscriber::evict() {
  const std::lock_guard lock(mutex_);
  subscriptions_.clear();
  evicted_ = true;
  waker_();
}

}  // namespace ladder::broker
