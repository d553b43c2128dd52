#include "broker/topics.hpp"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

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
    topic.reset(Topic::make(std::string(name), settings_, totals_).release(),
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

// This looks at every topic and every subscription. So it frees an eighth of the budget, and is not
// needed again at the very next event.
void Topics::enforce_budget() {
  const std::size_t budget = settings_.max_topic_bytes;
  if (kept_bytes() <= budget) return;
  const std::lock_guard lock(subscribers_mutex_);
  if (kept_bytes() <= budget) return;
  shrink_all();
  evict_down_to(budget - budget / 8);
}

void Topics::shrink_all() {
  std::vector<std::weak_ptr<Topic>> topics;
  {
    const std::lock_guard lock(names_mutex_);
    for (const auto& [name, topic] : by_name_) topics.push_back(topic);
  }
  for (const std::weak_ptr<Topic>& each : topics) {
    if (const std::shared_ptr<Topic> topic = each.lock()) topic->shrink();
  }
}

// An eviction frees its events before it returns. If that were left to the subscriber's own thread,
// publishers would meanwhile go on to evict those who keep up.
void Topics::evict_down_to(std::size_t bytes) {
  if (kept_bytes() <= bytes) return;
  std::vector<std::pair<std::uint64_t, Subscriber*>> furthest_first;
  furthest_first.reserve(subscribers_.size());
  for (Subscriber* each : subscribers_) furthest_first.emplace_back(each->bytes_behind(), each);
  std::ranges::sort(furthest_first, std::greater());
  for (const auto& [behind, subscriber] : furthest_first) {
    if (behind == 0 || kept_bytes() <= bytes) return;
    if (subscriber->bytes_behind() > 0) subscriber->evict();  // It may have caught up since.
  }
}

}  // namespace ladder::broker
