#include "net/sweeper.hpp"

#include <chrono>
#include <exception>

#include "net/heap.hpp"

namespace ladder {
namespace {

constexpr std::chrono::seconds sweep_delay{1};

}  // namespace

void Sweeper::note(std::size_t in_use) noexcept {
  if (running_) include_this_threads_heap();
  // If another thread changes the peak meanwhile, the exchange fails and the loop looks again.
  std::size_t peak = peak_;
  do {
    if (in_use <= peak && peak - in_use < least_fall_) return;
  } while (!peak_.compare_exchange_weak(peak, in_use));
  if (in_use > peak) return;

  include_this_threads_heap();
  const std::lock_guard lock(mutex_);
  due_ = true;
  if (running_) return;
  try {
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
    running_ = true;
  } catch (const std::exception&) {
    return;  // The memory stays for reuse, and the next burst tries again.
  }
}

void Sweeper::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (due_) {
    due_ = false;
    stopped_.wait_for(lock, stop, sweep_delay, [] { return false; });
    if (stop.stop_requested()) break;
    lock.unlock();
    if (free_spares_) free_spares_();
    return_freed_memory();
    lock.lock();
  }
  running_ = false;
}

}  // namespace ladder
