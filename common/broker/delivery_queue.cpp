#include "broker/delivery_queue.hpp"

#include <utility>

namespace ladder::broker {

void DeliveryQueue::put(Message message) {
  const std::lock_guard lock(messages_mutex_);
  messages_.push_back(std::move(message));
}

std::size_t DeliveryQueue::size() {
  const std::lock_guard lock(messages_mutex_);
  return messages_.size();
}

// Clears the flag first. A message that is put after we have taken the rest then brings a wake-up.
Queue<Message> DeliveryQueue::take() {
  awake_ = false;
  const std::lock_guard lock(messages_mutex_);
  return std::exchange(messages_, {});
}

void DeliveryQueue::wake() {
  const std::lock_guard lock(waker_mutex_);
  if (waker_) waker_();
}

void DeliveryQueue::close() {
  const std::lock_guard lock(waker_mutex_);
  waker_ = nullptr;
}

}  // namespace ladder::broker
