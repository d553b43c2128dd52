#pragma once

#include <coroutine>
#include <utility>

#include "app/threads.hpp"

namespace stage07 {

/// What a coroutine returns. It owns the coroutine's frame, which holds the parameters and local
/// variables, and so does the job of a thread's stack.
///
/// The coroutine starts when it is called, and returns to its caller when it first has to wait.
/// `co_await task` waits for its end, as join() does for a thread. Destroying a Task before its end
/// destroys the coroutine's local variables, and with them any Task that it was waiting for.
class [[nodiscard]] Task {
 public:
  /// The compiler puts one into each frame, and asks it what to do at the start and at the end.
  struct promise_type {
    struct ResumeWaiter : std::suspend_always {
      // The coroutine whose handle we return runs next.
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> ended) noexcept {
        return ended.promise().waiter;
      }
    };

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_never initial_suspend() { return {}; }
    // The frame stays until its Task is destroyed, so a Task can always be asked if it is done.
    ResumeWaiter final_suspend() noexcept { return {}; }
    void return_void() {}
    // As on every stage's threads, an exception ends the program with a message.
    void unhandled_exception() {
      ladder::run_or_exit([] { throw; });  // throws it again, for run_or_exit() to report
    }

    std::coroutine_handle<> waiter = std::noop_coroutine();
  };

  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, {})) {}
  ~Task() {
    if (frame_) frame_.destroy();
  }

  bool done() const { return frame_.done(); }

  /// For `co_await`. One coroutine at a time may wait for a Task, and it must own that Task.
  bool await_ready() const { return done(); }
  void await_suspend(std::coroutine_handle<> waiter) const { frame_.promise().waiter = waiter; }
  void await_resume() const {}

 private:
  using Handle = std::coroutine_handle<promise_type>;

  explicit Task(Handle frame) : frame_(frame) {}

  Handle frame_;
};

}  // namespace stage07
