#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "net/job.hpp"

namespace ladder {

/// The threads that run the jobs of all Sessions, in the order of their arrival. It has no thread
/// until the first job. Any thread may use it.
class WorkPool {
 public:
  /// The program's one pool.
  static WorkPool& shared();

  /// False if the pool is full, or has no thread and cannot start one.
  bool submit(std::shared_ptr<PoolWork> work);
  /// Waits for the jobs that are running, and ends the threads. Call it when every Session has been
  /// destroyed, and before the Service is: a job may still be using that.
  void finish();

 private:
  void start_thread();
  void run_jobs();
  std::size_t jobs() const { return running_ + waiting_.size(); }

  std::mutex mutex_;  // guards the rest
  std::condition_variable changed_;
  std::deque<std::shared_ptr<PoolWork>> waiting_;
  std::size_t running_ = 0;
  std::vector<std::thread> threads_;
  bool finishing_ = false;
};

}  // namespace ladder
