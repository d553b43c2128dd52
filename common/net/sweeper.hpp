#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>

namespace ladder {

/// Gives freed memory back to the kernel a second after a burst.
///
/// At once would be too soon: under a steady load, every request would pay for fresh pages. And no
/// Session can keep the time, since the burst may end with the last of them. So a thread does,
/// which exists only while a sweep is due.
class Sweeper {
 public:
  /// A sweep is due when the amount in use has fallen by `least_fall`. It starts by calling
  /// `free_spares`, if there is one.
  explicit Sweeper(std::size_t least_fall, std::function<void()> free_spares = {})
      : least_fall_(least_fall), free_spares_(std::move(free_spares)) {}

  /// Tells it how much is in use, in the owner's unit. Any thread may call it.
  void note(std::size_t in_use) noexcept;

 private:
  void run(const std::stop_token& stop);

  const std::size_t least_fall_;
  const std::function<void()> free_spares_;
  std::atomic<std::size_t> peak_ = 0;  // since a sweep was last asked for

  std::mutex mutex_;  // guards changes to the two flags
  bool due_ = false;
  std::atomic<bool> running_ = false;
  std::condition_variable_any stopped_;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace ladder
