#include "sync/waiter.hpp"

#include <thread>
#include <utility>

namespace ladder::sync {

void Waiter::link(Waiter* next) {
  next_ = next;
  state_ += listed_bit;
}

void Waiter::sleep() const {
  for (std::uint32_t state = state_; (state & listed_bit) != 0; state = state_) state_.wait(state);
}

bool Waiter::dismiss(std::unique_ptr<Waiter> waiter) {
  for (;;) {
    std::uint32_t state = waiter->state_;
    if (state == 0) return false;
    if (state == listed_bit &&
        waiter->state_.compare_exchange_strong(state, state | dismissed_bit)) {
      [[maybe_unused]] const Waiter* const deleted_by_wake = waiter.release();
      return true;
    }
    std::this_thread::yield();
  }
}

void Waiter::wake_all(Waiter* head) {
  // Once woken, a Waiter may join a new list at any moment. So its link is read first.
  while (head != nullptr) std::exchange(head, head->next_)->wake();
}

void Waiter::wake() {
  if ((state_.fetch_add(one_caller - listed_bit) & dismissed_bit) != 0) {
    delete this;
    return;
  }
  state_.notify_one();
  if (waker_) waker_();
  state_ -= one_caller;
}

}  // namespace ladder::sync
