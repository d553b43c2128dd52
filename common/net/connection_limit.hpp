#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "net/spare_memory.hpp"
#include "net/sweeper.hpp"

namespace ladder {

/// Counts a server's connections against `--max-connections` and against the memory that is left.
/// When many have ended, it has their memory given back. Any thread may use it.
class ConnectionLimit {
  struct GiveBack {
    void operator()(ConnectionLimit* limit) const { limit->sweeper_.note(--limit->taken_); }
  };

 public:
  /// The right to one connection, given back when it is destroyed.
  using Slot = std::unique_ptr<ConnectionLimit, GiveBack>;

  explicit ConnectionLimit(std::size_t connections) : most_(connections) {}

  /// An empty Slot means that the server is full. Take one before accepting, so that a client
  /// for whom there is no room waits in the listener's queue.
  Slot take() {
    if (!has_spare_memory(spare_bytes_to_accept)) return nullptr;
    std::size_t taken = taken_;
    do {
      if (taken == most_) return nullptr;
    } while (!taken_.compare_exchange_weak(taken, taken + 1));
    sweeper_.note(taken + 1);
    return Slot(this);
  }

 private:
  static constexpr std::size_t connections_worth_sweeping = 32;

  const std::size_t most_;
  std::atomic<std::size_t> taken_ = 0;
  Sweeper sweeper_{connections_worth_sweeping};
};

}  // namespace ladder
