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

  /// Of the `connections`, it keeps `outgoing_per_client` for each client's outgoing ones. With 0,
  /// both kinds draw on one count.
  explicit ConnectionLimit(std::size_t connections, std::size_t outgoing_per_client = 0)
      : most_(connections / (1 + outgoing_per_client)), outgoing_per_client_(outgoing_per_client) {
    if (outgoing_per_client > 0) outgoing_ = std::make_unique<ConnectionLimit>(connections - most_);
  }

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

  /// The same for an outgoing connection.
  Slot take_outgoing() { return outgoing_ ? outgoing_->take() : take(); }
  std::size_t outgoing_per_client() const { return outgoing_per_client_; }

 private:
  static constexpr std::size_t closes_before_a_sweep = 32;

  const std::size_t most_;
  const std::size_t outgoing_per_client_;
  std::unique_ptr<ConnectionLimit> outgoing_;  // if they have a count of their own
  std::atomic<std::size_t> taken_ = 0;
  Sweeper sweeper_{closes_before_a_sweep};
};

}  // namespace ladder
