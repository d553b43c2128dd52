#include "broker/topics.hpp"

#include "broker/subscriber.hpp"

namespace ladder::broker {

std::shared_ptr<Topic> Topics::find(std::string_view name) {
  const std::lock_guard lock(names_mutex_);
  const auto entry = by_name_.find(name);
  return entry == by_name_.end() ? nullptr : entry->second.lock();
}

std::shared_ptr<Topic> Topics::find_or_make(std::string_view name) {
  const std::lock_guard lock(names_mutex_);
  if (by_name_.size() == max_topics && !by_name_.contains(name)) return nullptr;
  std::weak_ptr<Topic>& entry = by_name_[std::string(name)];
  std::shared_ptr<Topic> topic = entry.lock();
  if (!topic) {
    topic.reset(Topic::make(std::string(name), settings_, kept_bytes_).release(),
                [this](Topic* ended) { end(ended); });
    entry = topic;
  }
  return topic;
}

void Topics::end(Topic* topic) {
  const std::unique_ptr<Topic> owner(topic);
  const std::lock_guard lock(names_mutex_);
  // A new topic may have taken the name while this thread was on its way here.
  const auto entry = by_name_.find(topic->name());
  if (entry != by_name_.end() && entry->second.expired()) by_name_.erase(entry);
}

void Topics::add(Subscriber& subscriber) {
  const std::lock_guard lock(subscribers_mutex_);
  subscribers_.insert(&subscriber);
}

void Topics::remove(Subscriber& subscriber) {
  const std::lock_guard lock(subscribers_mutex_);
  subscribers_.erase(&subscriber);
}

// An eviction frees its events before it returns. If that were left to the victim's own thread,
// publishers would meanwhile go on to evict those who keep up.
void Topics::enforce_budget() {
  if (kept_bytes_ <= settings_.max_topic_bytes) return;
  const std::lock_guard lock(subscribers_mutex_);
  for (;;) {
    Subscriber* furthest = nullptr;
    std::uint64_t most = 0;
    for (Subscriber* subscriber : subscribers_) {
      const std::uint64_t behind = subscriber->bytes_behind();
      if (behind <= most) continue;
      most = behind;
      furthest = subscriber;
    }
    if (furthest == nullptr || kept_bytes_ <= settings_.max_topic_bytes) return;
    furthest->evict();
  }
}

}  // namespace ladder::broker
