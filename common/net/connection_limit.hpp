#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace ladder {

/// Counts a server's connections against `--max-connections`. Any thread may use it.
class ConnectionLimit {
  struct GiveBack {
    void operator()(ConnectionLimit* limit) const { ++limit->free_; }
  };

 public:
  /// The right to one connection, given back when it is destroyed.
  using Slot = std::unique_ptr<ConnectionLimit, GiveBack>;

  explicit ConnectionLimit(std::size_t connections) : free_(connections) {}

  /// An empty Slot means that the server is full. Take one before accepting, so that a client
  /// for whom there is no room waits in the listener's queue.
  Slot take() {
    std::size_t free = free_;
    while (free > 0) {
      if (free_.compare_exchange_weak(free, free - 1)) return Slot(this);
    }
    return nullptr;
  }

 private:
  std::atomic<std::size_t> free_;
};

}  // namespace ladder
