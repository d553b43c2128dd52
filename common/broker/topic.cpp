#include "broker/topic.hpp"

#include <algorithm>
#include <bit>
#include <new>

#include "sync/channel.hpp"
#include "sync/mutex_ring.hpp"
#include "sync/mwcas_ring.hpp"

namespace ladder::broker {
namespace {

template <typename Buffer>
class ReceiverFor final : public EventReceiver {
 public:
  ReceiverFor(Topic& topic, sync::Receiver<Buffer> receiver)
      : topic_(topic), receiver_(std::move(receiver)) {
    ++topic_.totals().subscriptions;
  }

  // Gives up the unread events one by one, unless the broker is stopping. Then all its subscribers
  // end at once, and that could take too long.
  ~ReceiverFor() override {
    auto lock = topic_.lock_exclusive();
    topic_.totals().stopping ? std::move(receiver_).abandon()
                             : std::move(receiver_).end_exclusively();
    lock.unlock();
    topic_.shrink();
    --topic_.totals().subscriptions;
  }

  sync::Received<Event> poll() override { return receiver_.poll(); }

 private:
  Topic& topic_;
  sync::Receiver<Buffer> receiver_;
};

template <typename Buffer>
class TopicFor final : public Topic {
 public:
  TopicFor(std::string name, std::size_t capacity, TopicTotals& totals)
      : Topic(std::move(name), capacity, totals) {}

  std::unique_ptr<EventReceiver> subscribe(Waker waker) override {
    const auto lock = lock_shared();
    return std::make_unique<ReceiverFor<Buffer>>(*this, sender_.subscribe(std::move(waker)));
  }

 private:
  void send(Event event) override { sender_.send(std::move(event)); }
  void resize(std::size_t slots) override { sender_.resize(slots); }

  sync::Sender<Buffer> sender_{1};
};

}  // namespace

EventCharge::EventCharge(Topic& topic, std::size_t bytes) : topic_(&topic), bytes_(bytes) {
  ++topic_->kept_events_;
  topic_->kept_bytes_ += bytes_;
  topic_->totals_.kept_bytes += bytes_;
}

EventCharge::~EventCharge() {
  if (bytes_ == 0) return;
  --topic_->kept_events_;
  topic_->kept_bytes_ -= bytes_;
  topic_->totals_.kept_bytes -= bytes_;
}

std::unique_ptr<Topic> Topic::make(std::string name, const Settings& settings,
                                   TopicTotals& totals) {
  const std::size_t capacity = std::bit_ceil(settings.topic_capacity);
  if (settings.channel == Channel::mutex) {
    return std::make_unique<TopicFor<sync::MutexRing<Event>>>(std::move(name), capacity, totals);
  }
  return std::make_unique<TopicFor<sync::MwcasRing<Event>>>(std::move(name), capacity, totals);
}

Topic::Topic(std::string name, std::size_t capacity, TopicTotals& totals)
    : name_(std::move(name)), capacity_(capacity), totals_(totals) {}

Topic::~Topic() {
  totals_.kept_bytes -= (slots_ - 1) * slot_bytes;
}

// The event is counted before the check, so two publishers never rely on the same free slot.
void Topic::publish(Body payload) {
  const std::size_t bytes = payload.size() + event_header_bytes;
  EventCharge charge(*this, bytes);
  auto lock = lock_shared();
  while (slots_needed() > slots_) {
    lock.unlock();
    fit_slots();
    lock.lock();
  }
  send({std::move(payload), published_bytes_ += bytes, std::move(charge)});
}

void Topic::shrink() noexcept {
  try {
    if (slots_needed() < slots_) fit_slots();
  } catch (const std::bad_alloc&) {
    return;  // The channel is as it was.
  }
}

std::size_t Topic::slots_needed() const {
  return std::min(std::bit_ceil(kept_events_.load()), capacity_);
}

void Topic::fit_slots() {
  const auto lock = lock_exclusive();
  const std::size_t needed = slots_needed();
  if (needed == slots_) return;
  resize(needed);
  // In one step, which wraps round to a subtraction if the channel has shrunk.
  totals_.kept_bytes += (needed - slots_.exchange(needed)) * slot_bytes;
}

}  // namespace ladder::broker
