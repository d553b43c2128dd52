#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>

#include "broker/message.hpp"
#include "broker/queue.hpp"
#include "net/session.hpp"

namespace ladder::broker {

/// Where the Router leaves messages for one Session, which collects them without the Router's lock.
/// Any thread may call it. It is shared, since a wake-up may be on its way when the Session ends.
class DeliveryQueue {
 public:
  explicit DeliveryQueue(Waker waker) : waker_(std::move(waker)) {}

  void put(Message message);
  std::size_t size();
  /// Empties it. From here on the Session needs waking again.
  Queue<Message> take();

  /// Notes that the Session will call take() soon. True if it was not marked before: the caller
  /// must then be the Session itself, or call wake().
  bool mark_awake() {
    if (awake_) return false;  // usually so, and a load is cheaper than the exchange
    return !awake_.exchange(true);
  }
  /// A Waker may make a system call, so the caller should hold no lock that others want.
  void wake();
  /// Once this returns, the Waker is not running and is never called again.
  void close();

 private:
  std::atomic<bool> awake_ = true;

  std::mutex messages_mutex_;
  Queue<Message> messages_;

  std::mutex waker_mutex_;  // separate, so that the woken thread's take() need not wait for wake()
  Waker waker_;
};

}  // namespace ladder::broker
