#include "epoll.hpp"

#include <cerrno>

#include "net/error.hpp"

namespace stage03 {

using namespace ladder;

Epoll::Epoll() : epoll_(check(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {}

bool Epoll::add(int fd, std::uint32_t events) {
  return control(EPOLL_CTL_ADD, fd, events) == 0;
}

void Epoll::change(int fd, std::uint32_t events) {
  check(control(EPOLL_CTL_MOD, fd, events), "epoll_ctl");
}

void Epoll::remove(int fd) {
  check(control(EPOLL_CTL_DEL, fd, 0), "epoll_ctl");
}

std::span<const epoll_event> Epoll::wait(TimePoint deadline) {
  const int count = ::epoll_wait(epoll_.get(), ready_.data(), static_cast<int>(ready_.size()),
                                 milliseconds_until(deadline));
  if (count < 0 && errno == EINTR) return {};
  return std::span(ready_).first(check(count, "epoll_wait"));
}

int Epoll::control(int operation, int fd, std::uint32_t events) {
  epoll_event event{.events = events, .data = {.fd = fd}};
  return ::epoll_ctl(epoll_.get(), operation, fd, &event);
}

}  // namespace stage03
