#include "pool.hpp"

#include "app/threads.hpp"
#include "net/error.hpp"

namespace stage02 {

Pool::Pool(std::size_t threads, std::unique_ptr<Queue<Connection*>> queue,
           std::function<void(Connection&)> work)
    : queue_(std::move(queue)), work_(std::move(work)) {
  check(::sem_init(&queued_, 0, 0), "sem_init");
  while (workers_.size() < threads) workers_.push_back(start_thread([this] { run_worker(); }));
}

Pool::~Pool() {
  // A count with no item behind it tells one worker to leave.
  for (std::size_t i = 0; i < workers_.size(); ++i) ::sem_post(&queued_);
  workers_.clear();
  ::sem_destroy(&queued_);
}

void Pool::hand_over(Connection& connection) {
  if (!queue_->push(&connection)) throw std::logic_error("the pool's queue is too small");
  ::sem_post(&queued_);
}

void Pool::run_worker() {
  while (true) {
    check(TEMP_FAILURE_RETRY(::sem_wait(&queued_)), "sem_wait");
    const std::optional connection = queue_->pop();
    if (!connection) return;
    work_(**connection);
  }
}

}  // namespace stage02
