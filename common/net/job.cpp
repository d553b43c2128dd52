#include "net/job.hpp"

namespace ladder {

void PoolWork::run() {
  if (!is_cancelled()) function_();
}

// The lock is held during the call, so that cancel() waits for a call that has begun.
void PoolWork::wake() {
  const std::lock_guard lock(mutex_);
  if (!cancelled_) waker_();
}

void PoolWork::cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  waker_ = nullptr;
}

bool PoolWork::is_cancelled() {
  const std::lock_guard lock(mutex_);
  return cancelled_;
}

}  // namespace ladder
