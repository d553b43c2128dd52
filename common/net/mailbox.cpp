#include "net/mailbox.hpp"

#include <sys/eventfd.h>

#include "net/error.hpp"

namespace ladder {

Mailbox::Mailbox() : eventfd_(check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {}

void Mailbox::post(int fd) {
  {
    const std::lock_guard lock(mutex_);
    posted_.push_back(fd);
    // Only the first post after a take() writes to the eventfd. The loop then takes the whole list.
    if (std::this_thread::get_id() == loop_thread_ || has_notified_) return;
    has_notified_ = true;
  }
  ::eventfd_write(eventfd_.get(), 1);
}

void Mailbox::silence() {
  eventfd_t count = 0;
  ::eventfd_read(eventfd_.get(), &count);
}

void Mailbox::deliver(const std::function<void(int)>& serve) {
  constexpr int max_rounds = 8;
  for (int round = 0; round < max_rounds; ++round) {
    if (!take()) return;
    for (const int fd : taken_) serve(fd);
  }
  // We leave the rest for the next call, so that endless posts cannot keep the loop from its
  // sockets. The write makes its next wait return at once.
  ::eventfd_write(eventfd_.get(), 1);
}

bool Mailbox::take() {
  taken_.clear();
  const std::lock_guard lock(mutex_);
  loop_thread_ = std::this_thread::get_id();
  has_notified_ = false;
  taken_.swap(posted_);
  return !taken_.empty();
}

}  // namespace ladder
