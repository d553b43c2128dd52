#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <utility>
#include <vector>

#include "sync/received.hpp"
#include "sync/waiter.hpp"

namespace ladder::sync {

/// A channel's buffer, with locks: a mutex on the tail, and a read-write lock on each slot so
/// that receivers with values to read stay out of each other's way. Use it through Sender.
template <typename T>
class MutexRing {
 public:
  using Value = T;

  explicit MutexRing(std::size_t capacity) : slots_(capacity) {}

  std::size_t send(T value) {
    std::optional<T> overwritten;  // Its destructor may be slow, so it runs after the unlock.
    std::unique_lock tail_lock(mutex_);
    const std::size_t receivers = receivers_;
    if (receivers == 0) return 0;
    {
      Slot& slot = slot_at(tail_);
      const std::lock_guard slot_lock(slot.mutex);
      slot.position = tail_++;
      slot.unread.store(receivers, std::memory_order_relaxed);
      overwritten = std::exchange(slot.value, std::move(value));
    }
    Waiter* const waiters = std::exchange(waiters_, nullptr);
    tail_lock.unlock();
    Waiter::wake_all(waiters);
    return receivers;
  }

  /// Moves `next` past what it returns. If there is nothing, it parks `waiter`, if one is given.
  Received<T> receive(Position& next, Waiter* waiter) {
    for (;;) {
      if (std::optional<T> value = take(next)) {
        ++next;
        return {Status::value, std::move(value)};
      }
      // While we hold this, no send can come between finding nothing and joining the list.
      const std::lock_guard tail_lock(mutex_);
      if (tail_ - next > slots_.size()) {
        const std::uint64_t missed = tail_ - next - slots_.size();
        next += missed;
        return {.status = Status::lagged, .missed = missed};
      }
      if (tail_ != next) continue;
      if (closed_) return {Status::closed};
      if (waiter != nullptr && !waiter->listed()) waiter->link(std::exchange(waiters_, waiter));
      return {Status::empty};
    }
  }

  Position subscribe() {
    const std::lock_guard tail_lock(mutex_);
    if (receivers_ == max_receivers) throw std::length_error("a channel has 65,535 receivers");
    ++receivers_;
    return tail_;
  }

  /// Gives up the values from `next` on, and returns how many receivers remain.
  std::size_t unsubscribe(Position next) {
    std::unique_lock tail_lock(mutex_);
    const std::size_t remaining = --receivers_;
    const Position end = tail_;
    tail_lock.unlock();
    for (auto back = std::min<Position>(end - next, slots_.size()); back > 0; --back) {
      take(end - back);
    }
    return remaining;
  }

  Waiter* take_waiters() {
    const std::lock_guard tail_lock(mutex_);
    return std::exchange(waiters_, nullptr);
  }

  void close() {
    {
      const std::lock_guard tail_lock(mutex_);
      closed_ = true;
    }
    Waiter::wake_all(take_waiters());
  }

  /// While this or the next runs, nothing else may use the buffer. So they take no lock.
  std::size_t unsubscribe_exclusively(Position next) {
    for (auto back = std::min<Position>(tail_ - next, slots_.size()); back > 0; --back) {
      Slot& slot = slot_at(tail_ - back);
      const std::size_t unread = slot.unread.load(std::memory_order_relaxed) - 1;
      slot.unread.store(unread, std::memory_order_relaxed);
      if (unread == 0) slot.value.reset();
    }
    return --receivers_;
  }

  void resize(std::size_t capacity) {
    std::vector<Slot> slots(capacity);
    for (Slot& old : slots_) {
      if (!old.value || tail_ - old.position > capacity) continue;
      Slot& slot = slots[old.position & (capacity - 1)];
      slot.position = old.position;
      slot.unread = old.unread.load();
      slot.value = std::move(old.value);
    }
    slots_.swap(slots);
  }

 private:
  struct Slot {
    std::shared_mutex mutex;
    Position position = UINT64_MAX;
    std::atomic<std::size_t> unread = 0;
    std::optional<T> value;
  };

  Slot& slot_at(Position position) { return slots_[position & (slots_.size() - 1)]; }

  // The last reader moves the value out, although its lock is a shared one. That is safe because
  // the others subtract from `unread` only when they have finished copying.
  std::optional<T> take(Position position) {
    Slot& slot = slot_at(position);
    const std::shared_lock slot_lock(slot.mutex);
    if (slot.position != position) return std::nullopt;
    if (slot.unread == 1) return std::exchange(slot.value, std::nullopt);
    std::optional<T> copy = slot.value;
    if (--slot.unread == 0) slot.value.reset();
    return copy;
  }

  std::vector<Slot> slots_;

  alignas(64) std::mutex mutex_;  // guards the rest, on a cache line that readers do not need
  Position tail_ = 0;
  std::size_t receivers_ = 0;
  Waiter* waiters_ = nullptr;
  bool closed_ = false;
};

}  // namespace ladder::sync
