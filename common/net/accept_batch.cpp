#include "net/accept_batch.hpp"

#include <algorithm>

namespace ladder {

std::size_t AcceptBatch::size(TimePoint now) {
  // A loop that is back within a millisecond is keeping up, so we save the system call.
  if (now - last_asked_ < std::chrono::milliseconds(1)) return 1;
  last_asked_ = now;
  return std::clamp<std::size_t>(listener_.waiting_per_thread(), 1, largest);
}

void AcceptBatch::reserve(ConnectionLimit& limit) {
  for (const std::size_t wanted = size(); slots_.size() < wanted;) {
    ConnectionLimit::Slot slot = limit.take();
    if (!slot) return;
    slots_.push_back(std::move(slot));
  }
}

ConnectionLimit::Slot AcceptBatch::take_slot() {
  ConnectionLimit::Slot slot = std::move(slots_.back());
  slots_.pop_back();
  return slot;
}

}  // namespace ladder
