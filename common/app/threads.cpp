#include "app/threads.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <system_error>

#include "app/exit_status.hpp"
#include "net/log.hpp"
#include "net/spare_memory.hpp"

namespace ladder {
namespace {

// Not exit(), which would destroy static objects under the other threads.
[[noreturn]] void exit_now(int status) {
  finish_log();
  std::_Exit(status);
}

[[noreturn]] void exit_for_lack_of_memory() {
  say("too little memory to serve; lower --threads, or raise `ulimit -d` or -v");
  exit_now(1);
}

}  // namespace

std::size_t usable_cpus() {
  cpu_set_t cpus;
  if (::sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
  // A cpu_set_t is too small for a machine that could have more than 1,024 CPUs.
  return std::max(std::thread::hardware_concurrency(), 1U);
}

void announce(const Listener& listener) {
  if (!has_spare_memory(spare_bytes_to_accept)) exit_for_lack_of_memory();
  std::printf("listening on %s\n", listener.address().to_string().c_str());
  std::fflush(stdout);
}

// The new thread reports whether it has memory, and this one prints the message. To print needs
// memory too, and only this thread has a reserve yet.
std::jthread start_thread(std::function<void()> body) {
  try {
    std::promise<bool> result;
    std::future<bool> has_memory = result.get_future();
    std::jthread thread([body = std::move(body), result = std::move(result)]() mutable {
      if (!has_spare_memory(spare_bytes_to_serve)) return result.set_value(false);
      keep_reserve_for_this_thread();
      result.set_value(true);
      run_or_exit(body);
    });
    if (!has_memory.get()) exit_for_lack_of_memory();
    return thread;
  } catch (const std::system_error& error) {
    say("cannot start a thread: " + error.code().message() +
        "; lower --threads, or raise `ulimit -u` or -d");
    exit_now(1);
  }
}

void run_or_exit(const std::function<void()>& body) {
  if (const int status = exit_status_of(body); status != 0) exit_now(status);
}

}  // namespace ladder
