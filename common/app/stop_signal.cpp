#include "app/stop_signal.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "net/error.hpp"

namespace ladder {
namespace {

std::atomic<int> stop_fd = -1;

// A handler may run between any two instructions of any thread, so it does one write() and no more.
void on_signal(int /*signal*/) {
  const int saved_errno = errno;
  ::eventfd_write(stop_fd, 1);
  errno = saved_errno;
}

void change_mask(int how) {
  sigset_t stop_signals;
  ::sigemptyset(&stop_signals);
  ::sigaddset(&stop_signals, SIGINT);
  ::sigaddset(&stop_signals, SIGTERM);
  ::pthread_sigmask(how, &stop_signals, nullptr);
}

int install() {
  stop_fd = check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd");
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  check(::sigaction(SIGINT, &action, nullptr), "sigaction");
  check(::sigaction(SIGTERM, &action, nullptr), "sigaction");
  change_mask(SIG_UNBLOCK);  // a program inherits its parent's mask
  // A write to a closed connection raises SIGPIPE, which kills. sendfile() and AIO writes have no
  // MSG_NOSIGNAL to prevent it.
  std::signal(SIGPIPE, SIG_IGN);
  return stop_fd;
}

}  // namespace

int stop_signal_fd() {
  static const int fd = install();
  return fd;
}

void wait_for_stop_signal() {
  pollfd stop{.fd = stop_signal_fd(), .events = POLLIN};
  check(TEMP_FAILURE_RETRY(::poll(&stop, 1, -1)), "poll");
}

void leave_stop_signals_to_others() {
  change_mask(SIG_BLOCK);
}

}  // namespace ladder
