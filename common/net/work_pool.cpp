#include "net/work_pool.hpp"

#include <csignal>
#include <system_error>
#include <utility>

namespace ladder {

// It is never destroyed, because a program that does not call finish() exits with its threads
// alive.
WorkPool& WorkPool::shared() {
  static WorkPool& pool = *new WorkPool;
  return pool;
}

bool WorkPool::submit(std::shared_ptr<PoolWork> work) {
  const std::lock_guard lock(mutex_);
  // The jobs of Sessions that have gone must not take the room of those that are still here.
  if (jobs() == max_pool_jobs) {
    std::erase_if(waiting_, [](const auto& old) { return old->is_cancelled(); });
  }
  if (jobs() == max_pool_jobs) return false;

  const bool all_threads_are_busy = jobs() >= threads_.size();
  if (all_threads_are_busy && threads_.size() < max_pool_threads) start_thread();
  if (threads_.empty()) return false;

  waiting_.push_back(std::move(work));
  changed_.notify_one();
  return true;
}

void WorkPool::finish() {
  std::unique_lock lock(mutex_);
  finishing_ = true;
  waiting_.clear();
  std::vector<std::thread> threads = std::exchange(threads_, {});
  lock.unlock();

  changed_.notify_all();
  for (std::thread& thread : threads) thread.join();
}

void WorkPool::start_thread() {
  try {
    threads_.emplace_back([this] { run_jobs(); });
  } catch (const std::system_error&) {
    return;  // The threads that we have will do, and the next job tries again.
  }
}

void WorkPool::run_jobs() {
  // A signal that came to this thread would interrupt a job's blocking call.
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);

  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return finishing_ || !waiting_.empty(); });
    if (finishing_) return;
    const std::shared_ptr<PoolWork> work = std::move(waiting_.front());
    waiting_.pop_front();
    ++running_;
    lock.unlock();

    work->run();

    // The count falls first, so that the Session that we wake finds room for its next job.
    lock.lock();
    --running_;
    lock.unlock();
    work->wake();
  }
}

}  // namespace ladder
