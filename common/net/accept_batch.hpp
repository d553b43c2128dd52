#pragma once

#include <vector>

#include "net/listener.hpp"

namespace ladder {

/// How many connections one event loop accepts between two waits. For one thread.
///
/// One is too few for a busy loop: if it comes back every 10 ms, the last of 1,000 new clients
/// waits 10 s. All that are waiting is too many, because the other threads would get none. So a
/// loop takes its share of the listener's queue.
class AcceptBatch {
 public:
  static constexpr std::size_t largest = 256;

  explicit AcceptBatch(const Listener& listener) : listener_(listener) {}

  /// From 1 to `largest`.
  std::size_t size(TimePoint now = Clock::now());

  /// For a stage that hears of a connection only after it was accepted: takes size() slots in
  /// advance, or as many as `limit` has left.
  void reserve(ConnectionLimit& limit);
  std::size_t reserved() const { return slots_.size(); }
  /// Gives one of those slots to an accept that has ended.
  ConnectionLimit::Slot take_slot();

 private:
  const Listener& listener_;
  TimePoint last_asked_{};
  std::vector<ConnectionLimit::Slot> slots_;
};

}  // namespace ladder
