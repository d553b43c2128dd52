#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>

#include "sync/hazard.hpp"
#include "sync/received.hpp"
#include "sync/recycled.hpp"

namespace ladder::sync {

/// A value in an MwcasRing, with its position and its count of readers, so that swapping one
/// pointer changes all three. Any thread with a Hazard on it may use it.
///
/// A retired Entry may wait a long time to be deleted, and its value may be large. So the value
/// does not wait: whoever is the last to need it destroys it.
template <typename T>
class Entry final : public Retirable<Entry<T>>, public Recycled<Entry<T>> {
 public:
  explicit Entry(T value) : value_(std::move(value)) {}

  /// For the sender, before anyone else can see the Entry.
  void prepare(Position position, std::uint64_t receivers) {
    position_ = position;
    counts_.store(receivers * one_unread, std::memory_order_relaxed);
  }
  Position position() const { return position_; }

  /// Each receiver calls it once. There is nothing if expire() came first.
  std::optional<T> take() {
    std::uint64_t counts = counts_;
    for (;;) {
      if (counts < one_unread) return std::nullopt;
      if (counts_.compare_exchange_weak(counts, counts - one_unread + one_copying)) break;
    }
    if (counts == one_unread) return std::exchange(value_, std::nullopt);
    std::optional<T> copy = value_;
    if (counts_.fetch_sub(one_copying) == one_copying) value_.reset();
    return copy;
  }

  /// In place of take(), for a receiver that is leaving while no other thread uses the channel.
  void skip_exclusively() {
    const std::uint64_t counts = counts_.load(std::memory_order_relaxed) - one_unread;
    counts_.store(counts, std::memory_order_relaxed);
    if (counts == 0) value_.reset();
  }

  /// Makes take() return nothing from now on, and destroys the value unless it is being copied.
  void expire() {
    if (counts_ < one_unread) return;
    const std::uint64_t counts = counts_.fetch_and(one_unread - 1);
    if (counts >= one_unread && counts % one_unread == 0) value_.reset();
  }

 private:
  // Two counts in one word: receivers that have not called take(), and those that are copying now.
  static constexpr std::uint64_t one_unread = std::uint64_t{1} << 32;
  static constexpr std::uint64_t one_copying = 1;

  Position position_ = 0;
  std::atomic<std::uint64_t> counts_ = 0;
  std::optional<T> value_;
};

}  // namespace ladder::sync
