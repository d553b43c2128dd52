#include "broker/topic.hpp"

#include "broker/budget.hpp"
#include "sync/channel.hpp"
#include "sync/mutex_ring.hpp"
#include "sync/mwcas_ring.hpp"

namespace ladder::broker {
namespace {

template <typename Ring>
class FeedFrom final : public Feed {
 public:
  explicit FeedFrom(sync::Receiver<Ring> receiver) : receiver_(std::move(receiver)) {}

  sync::Received<Event> poll() override { return receiver_.poll(); }

 private:
  sync::Receiver<Ring> receiver_;
};

template <typename Ring>
class TopicOn final : public Topic {
 public:
  TopicOn(std::string name, std::size_t capacity, std::atomic<std::size_t>& all_kept_bytes)
      : Topic(std::move(name), all_kept_bytes), sender_(capacity) {}

  std::unique_ptr<Feed> subscribe(Waker waker) override {
    return std::make_unique<FeedFrom<Ring>>(sender_.subscribe(std::move(waker)));
  }

 private:
  void send(Event event) override { sender_.send(std::move(event)); }

  sync::Sender<Ring> sender_;
};

}  // namespace

KeptCharge::KeptCharge(Topic& topic, std::size_t bytes) : topic_(&topic), bytes_(bytes) {
  topic_->kept_bytes_ += bytes_;
  topic_->all_kept_bytes_ += bytes_;
}

KeptCharge::~KeptCharge() {
  if (bytes_ == 0) return;
  topic_->kept_bytes_ -= bytes_;
  topic_->all_kept_bytes_ -= bytes_;
}

std::unique_ptr<Topic> Topic::make(std::string name, const Settings& settings,
                                   std::atomic<std::size_t>& all_kept_bytes) {
  if (settings.channel == Channel::mutex) {
    return std::make_unique<TopicOn<sync::MutexRing<Event>>>(
        std::move(name), settings.topic_capacity, all_kept_bytes);
  }
  return std::make_unique<TopicOn<sync::MwcasRing<Event>>>(std::move(name), settings.topic_capacity,
                                                           all_kept_bytes);
}

void Topic::publish(Body payload) {
  const std::size_t bytes = payload.size() + bookkeeping_bytes;
  send({std::move(payload), published_bytes_ += bytes, KeptCharge(*this, bytes)});
}

}  // namespace ladder::broker
