#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <utility>

#include "net/session.hpp"

namespace ladder {

/// The most threads that the pool has. Each starts when a job finds no idle one.
inline constexpr std::size_t max_pool_threads = 8;
/// The most jobs that may be running or waiting for a thread. With so many, the pool is full.
inline constexpr std::size_t max_pool_jobs = 1024;

/// The part of a Job that the pool holds. Any thread may use it.
class PoolWork {
 public:
  PoolWork(std::function<void()> function, Waker waker)
      : function_(std::move(function)), waker_(std::move(waker)) {}

  /// Calls the function, unless the work is cancelled.
  void run();
  /// Calls the Waker, unless the work is cancelled.
  void wake();
  /// Once this returns, the Waker is not running and is never called again.
  void cancel();
  bool is_cancelled();

 private:
  const std::function<void()> function_;

  std::mutex mutex_;  // guards the rest
  Waker waker_;
  bool cancelled_ = false;
};

/// A Session's claim on the result of Surroundings::run_on_pool(). Keep it in the Session.
///
/// To destroy it never waits for the function. A function that has not started is never called, and
/// the result of one that is running is dropped.
template <typename Result>
class Job {
 public:
  Job() = default;
  Job(std::shared_ptr<PoolWork> work, std::future<Result> result)
      : work_(std::move(work)), result_(std::move(result)) {}
  Job(Job&& other) noexcept = default;
  Job& operator=(Job other) noexcept {
    std::swap(work_, other.work_);
    std::swap(result_, other.result_);
    return *this;
  }
  ~Job() {
    if (work_) work_->cancel();
  }

  /// False for an empty Job: the pool was full, or the result has been taken.
  explicit operator bool() const { return result_.valid(); }
  /// Whether take() may be called. Ask in plan(), which the Waker brings about.
  bool is_done() const {
    return result_.valid() && result_.wait_for(Duration::zero()) == std::future_status::ready;
  }
  /// Returns what the function returned, or throws what it threw. Catch that: a Session must not
  /// let it out.
  Result take() { return result_.get(); }

 private:
  std::shared_ptr<PoolWork> work_;
  std::future<Result> result_;
};

}  // namespace ladder
