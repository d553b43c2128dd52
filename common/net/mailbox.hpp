#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "net/fd.hpp"

namespace ladder {

/// Lets any thread tell an event loop to look at a connection: a list of descriptors, and an
/// eventfd that the loop waits on beside its sockets.
///
/// A descriptor may be closed, or even reused, between post() and take(). So a loop treats it as a
/// hint, and asks the connection that has the number now what it wants.
class Mailbox {
 public:
  Mailbox();

  /// Any thread may call it. Mail from the loop's own thread does not ring the eventfd.
  void post(int fd);

  /// Readable when another thread has posted.
  int fd() const { return bell_.get(); }
  /// Makes fd() unreadable. The loop calls it on finding fd() readable, before take().
  void silence();
  /// Removes the mail; the result lasts until the next take(). Only the loop's thread calls it,
  /// and before each wait it goes on until there is none.
  const std::vector<int>& take();

 private:
  Fd bell_;
  std::vector<int> taken_;

  std::mutex mutex_;  // guards the rest
  std::vector<int> posted_;
  bool rung_ = false;
  std::thread::id loop_thread_;
};

}  // namespace ladder
