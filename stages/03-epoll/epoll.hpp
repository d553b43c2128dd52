#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <span>

#include "net/clock.hpp"
#include "net/fd.hpp"

namespace stage03 {

/// Owns an epoll instance: a set of descriptors that the kernel keeps between waits, with a list of
/// those that are ready. It is level-triggered, as poll() is: every wait reports a descriptor that
/// is still ready. For one thread.
class Epoll {
 public:
  Epoll();

  /// False if the kernel has no memory for it, or the user has too many watches.
  [[nodiscard]] bool add(int fd, std::uint32_t events);
  void change(int fd, std::uint32_t events);
  /// Not needed before close(), which removes a descriptor that has no duplicate.
  void remove(int fd);

  /// Waits for events, until `deadline` or a signal at most. They last until the next call.
  std::span<const epoll_event> wait(ladder::TimePoint deadline);

 private:
  int control(int operation, int fd, std::uint32_t events);

  ladder::Fd epoll_;
  std::array<epoll_event, 256> ready_{};
};

}  // namespace stage03
