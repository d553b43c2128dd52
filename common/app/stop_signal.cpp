#include "app/stop_signal.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string_view>
#include <tuple>

#include "net/error.hpp"

namespace ladder {
namespace {

std::atomic<int> stop_fd = -1;
std::atomic<TimePoint> first_signal = never;
static_assert(decltype(first_signal)::is_always_lock_free, "a signal handler must take no lock");

// One request to stop may come as two signals: timeout(1) signals its child, then the whole group.
constexpr Duration same_request_time = std::chrono::milliseconds(100);

// The program exits this long after the signal. Connections end sooner, within `stop_time`, but no
// deadline can end a job on the pool, or a read from a disk that does not answer.
constexpr itimerval forced_exit_time{.it_value = {.tv_sec = 4, .tv_usec = 800'000}};

// A handler may run between any two instructions of any thread, so these make only system calls.
void on_signal(int signal) {
  const TimePoint now = Clock::now();
  if (TimePoint first = never; !first_signal.compare_exchange_strong(first, now)) {
    if (now - first > same_request_time) ::_exit(128 + signal);
    return;
  }
  const int saved_errno = errno;
  ::setitimer(ITIMER_REAL, &forced_exit_time, nullptr);
  ::eventfd_write(stop_fd, 1);
  errno = saved_errno;
}

void on_forced_exit(int /*signal*/) {
  constexpr std::string_view line = "some connections did not end in time; exiting without them\n";
  pollfd error{.fd = STDERR_FILENO, .events = POLLOUT};  // a full pipe would block the write
  if (::poll(&error, 1, 0) > 0) std::ignore = ::write(STDERR_FILENO, line.data(), line.size());
  ::_exit(0);
}

void handle(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  check(::sigaction(signal, &action, nullptr), "sigaction");
}

void change_mask(int how, std::initializer_list<int> signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  ::pthread_sigmask(how, &set, nullptr);
}

int install() {
  stop_fd = check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd");
  handle(SIGINT, on_signal);
  handle(SIGTERM, on_signal);
  handle(SIGALRM, on_forced_exit);
  std::atexit([] { std::signal(SIGALRM, SIG_IGN); });    // a sanitizer's last checks take a while
  change_mask(SIG_UNBLOCK, {SIGINT, SIGTERM, SIGALRM});  // a program inherits its parent's mask
  // A write to a closed connection raises SIGPIPE, which kills. sendfile() and AIO writes have no
  // MSG_NOSIGNAL to prevent it.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // so does a write past `ulimit -f`, to a file in memory too
  return stop_fd;
}

}  // namespace

int stop_signal_fd() {
  static const int fd = install();
  return fd;
}

TimePoint stop_signal_time() {
  return first_signal;
}

void wait_for_stop_signal() {
  pollfd stop{.fd = stop_signal_fd(), .events = POLLIN};
  check(TEMP_FAILURE_RETRY(::poll(&stop, 1, -1)), "poll");
}

void leave_stop_signals_to_others() {
  change_mask(SIG_BLOCK, {SIGINT, SIGTERM});
}

}  // namespace ladder
