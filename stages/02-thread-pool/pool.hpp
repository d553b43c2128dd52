#pragma once

#include <semaphore.h>

#include <functional>
#include <thread>

#include "connection.hpp"
#include "queue.hpp"

namespace stage02 {

/// A fixed number of workers, which call `work` on the connections handed to them.
class Pool {
 public:
  Pool(std::size_t threads, std::unique_ptr<Queue<Connection*>> queue,
       std::function<void(Connection&)> work);
  /// Lets the workers finish what is queued, and joins them.
  ~Pool();

  /// The caller must leave `connection` alone until `work` has given it back.
  void hand_over(Connection& connection);

 private:
  void run_worker();

  std::unique_ptr<Queue<Connection*>> queue_;
  std::function<void(Connection&)> work_;
  // Counts the queued items, so that idle workers sleep. The spinlock guards a few instructions,
  // and is no way to wait for work.
  sem_t queued_{};
  std::vector<std::jthread> workers_;
};

}  // namespace stage02
