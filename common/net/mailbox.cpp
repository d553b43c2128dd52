#include "net/mailbox.hpp"

#include <sys/eventfd.h>

#include <utility>

#include "net/error.hpp"

namespace ladder {

Mailbox::Mailbox() : bell_(check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {}

void Mailbox::post(int fd) {
  {
    const std::lock_guard lock(mutex_);
    posted_.push_back(fd);
    // One ring is enough for all that is posted before the next take().
    if (std::this_thread::get_id() == loop_thread_ || std::exchange(rung_, true)) return;
  }
  ::eventfd_write(bell_.get(), 1);
}

void Mailbox::silence() {
  eventfd_t rings = 0;
  ::eventfd_read(bell_.get(), &rings);
}

void Mailbox::deliver(const std::function<void(int)>& serve) {
  constexpr int max_rounds = 8;
  for (int round = 0; round < max_rounds; ++round) {
    if (!take()) return;
    for (const int fd : taken_) serve(fd);
  }
  // Endless mail must not keep the loop from its sockets. Let it look at them and come back.
  ::eventfd_write(bell_.get(), 1);
}

bool Mailbox::take() {
  taken_.clear();
  const std::lock_guard lock(mutex_);
  loop_thread_ = std::this_thread::get_id();
  rung_ = false;
  taken_.swap(posted_);
  return !taken_.empty();
}

}  // namespace ladder
