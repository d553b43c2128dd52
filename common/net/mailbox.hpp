#pragma once

#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "net/fd.hpp"

namespace ladder {

/// Lets any thread tell an event loop to look at a connection: a list of descriptors, and an
/// eventfd that the loop waits on beside its sockets.
///
/// A descriptor may be closed, or even reused, between post() and deliver(). So a loop treats it as
/// a hint, and asks the connection that has the number now what it wants.
class Mailbox {
 public:
  Mailbox();

  /// Any thread may call it. The loop's own thread is awake, so it does not write to the eventfd.
  void post(int fd);

  /// Readable when another thread has posted.
  int fd() const { return eventfd_.get(); }
  /// Reads the eventfd, so that fd() is no longer readable. The loop calls it before deliver(),
  /// whenever it has found fd() readable.
  void silence();
  /// Calls `serve` for each descriptor posted, also for those that `serve` itself posts. The
  /// loop's thread calls it before every wait.
  void deliver(const std::function<void(int)>& serve);

 private:
  bool take();

  Fd eventfd_;
  std::vector<int> taken_;

  std::mutex mutex_;  // guards the rest
  std::vector<int> posted_;
  bool has_notified_ = false;  // by a write to the eventfd, since the last take()
  std::thread::id loop_thread_;
};

}  // namespace ladder
