#pragma once

#include <coroutine>
#include <utility>

namespace stage07 {

/// A place where one coroutine can wait. `co_await event.wait()` suspends the coroutine until the
/// next raise(), and gives the result that raise() was given.
///
/// Unlike stage 01's Event, it needs no lock and no flag. Nothing else runs on the thread between a
/// coroutine's decision to wait and its suspension, so no wake-up can come in between.
class Event {
 public:
  /// The awaitable: `co_await` calls its three functions. It is in the waiting coroutine's frame.
  class [[nodiscard]] Awaiter {
   public:
    explicit Awaiter(Event& event) : event_(event) {}
    Awaiter(const Awaiter&) = delete;
    /// Makes the Event forget the coroutine, whose frame may be destroyed while it waits.
    ~Awaiter() { event_.waiter_ = {}; }

    bool await_ready() const { return false; }
    void await_suspend(std::coroutine_handle<> waiter) { event_.waiter_ = waiter; }
    int await_resume() const { return event_.result_; }

   private:
    Event& event_;
  };

  Awaiter wait() { return Awaiter(*this); }
  bool has_waiter() const { return static_cast<bool>(waiter_); }

  /// Resumes the coroutine that waits, if there is one. Returns when it ends or waits again.
  void raise(int result = 0) {
    result_ = result;
    if (waiter_) std::exchange(waiter_, {}).resume();
  }

 private:
  std::coroutine_handle<> waiter_;
  int result_ = 0;
};

}  // namespace stage07
