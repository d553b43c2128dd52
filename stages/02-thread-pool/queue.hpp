#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "spinlock.hpp"

namespace stage02 {

/// A first-in, first-out queue of fixed capacity, for any number of threads. No call waits for
/// room or for an item, and none allocates.
template <typename Item>
class Queue {
 public:
  virtual ~Queue() = default;
  /// False if the queue is full.
  virtual bool push(Item item) = 0;
  virtual std::optional<Item> pop() = 0;
};

/// A circular buffer under one lock.
template <typename Item, typename Lock>
class OneLockQueue : public Queue<Item> {
 public:
  explicit OneLockQueue(std::size_t capacity) : items_(capacity) {}

  bool push(Item item) override {
    const std::lock_guard guard(lock_);
    if (pushed_ - popped_ == items_.size()) return false;
    items_[pushed_++ % items_.size()] = item;
    return true;
  }

  std::optional<Item> pop() override {
    const std::lock_guard guard(lock_);
    if (popped_ == pushed_) return std::nullopt;
    return items_[popped_++ % items_.size()];
  }

 private:
  std::vector<Item> items_;
  Lock lock_;
  std::size_t pushed_ = 0;
  std::size_t popped_ = 0;
};

/// A mutex for each end, so that a push never waits for a pop. No lock orders one end against the
/// other, so each publishes its count with release, and reads the other's with acquire.
template <typename Item>
class TwoLockQueue : public Queue<Item> {
 public:
  explicit TwoLockQueue(std::size_t capacity) : items_(capacity) {}

  bool push(Item item) override {
    const std::lock_guard guard(tail_.lock);
    const std::size_t pushed = tail_.count.load(std::memory_order_relaxed);
    if (pushed - head_.count.load(std::memory_order_acquire) == items_.size()) return false;
    items_[pushed % items_.size()] = item;
    tail_.count.store(pushed + 1, std::memory_order_release);
    return true;
  }

  std::optional<Item> pop() override {
    const std::lock_guard guard(head_.lock);
    const std::size_t popped = head_.count.load(std::memory_order_relaxed);
    if (popped == tail_.count.load(std::memory_order_acquire)) return std::nullopt;
    const Item item = items_[popped % items_.size()];
    head_.count.store(popped + 1, std::memory_order_release);
    return item;
  }

 private:
  // A cache line each, or the two ends would still fight over one.
  struct alignas(64) End {
    std::mutex lock;
    std::atomic<std::size_t> count = 0;
  };

  std::vector<Item> items_;
  End head_;
  End tail_;
};

/// `kind` is a value of `--queue`.
template <typename Item>
std::unique_ptr<Queue<Item>> make_queue(std::string_view kind, std::size_t capacity) {
  if (kind == "spinlock") return std::make_unique<OneLockQueue<Item, Spinlock>>(capacity);
  if (kind == "two-lock") return std::make_unique<TwoLockQueue<Item>>(capacity);
  return std::make_unique<OneLockQueue<Item, std::mutex>>(capacity);
}

}  // namespace stage02
