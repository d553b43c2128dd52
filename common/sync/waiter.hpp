#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

namespace ladder::sync {

/// A receiver's place in a channel's list of those to wake. The receiver owns it, but one that goes
/// while it is listed leaves it to whoever takes the list.
class Waiter {
 public:
  explicit Waiter(std::function<void()> waker) : waker_(std::move(waker)) {}

  /// Whether it is in a list, to be woken. This and the next three are for its receiver's thread.
  bool listed() const { return (state_ & listed_bit) != 0; }
  /// Prepares it to become the head of a list, in front of `next`.
  void link(Waiter* next);
  /// Undoes link(), if it did not become the head after all.
  void unlink() { state_ -= listed_bit; }
  /// Blocks while it is listed.
  void sleep() const;

  /// Waits for any call of the waker to return, and rules out more. Returns whether the Waiter had
  /// to be left in a list.
  static bool dismiss(std::unique_ptr<Waiter> waiter);
  /// Wakes a list, which the caller has taken from its channel. Any thread may call it.
  static void wake_all(Waiter* head);

 private:
  static constexpr std::uint32_t listed_bit = 1;
  static constexpr std::uint32_t dismissed_bit = 2;
  static constexpr std::uint32_t one_caller = 4;  // the other bits count threads in the waker

  void wake();

  std::atomic<std::uint32_t> state_ = 0;
  Waiter* next_ = nullptr;
  const std::function<void()> waker_;
};

}  // namespace ladder::sync
