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

  /// Any thread may call it. Mail from the loop's own thread does not ring the eventfd.
  void post(int fd);

  /// Readable when another thread has posted.
  int fd() const { return bell_.get(); }
  /// Makes fd() unreadable. The loop calls it on finding fd() readable, before deliver().
  void silence();
  /// Calls `serve` for each descriptor posted, also for those that `serve` itself posts. The
  /// loop's thread calls it before every wait.
  void deliver(const std::function<void(int)>& serve);

 private:
  bool take();

  Fd bell_;
  std::vector<int> taken_;

  std::mutex mutex_;  // guards the rest
  std::vector<int> posted_;
  bool rung_ = false;
  std::thread::id loop_thread_;
};

}  // namespace ladder
