#pragma once

#include <cstddef>
#include <functional>
#include <thread>
#include <vector>

#include "net/listener.hpp"

namespace ladder {

/// The number of CPUs that this process may run on.
std::size_t usable_cpus();

/// Prints `listening on HOST:PORT`. Call it once nothing more can fail in setting up.
void announce(const Listener& listener);

/// Starts a thread that the server cannot do without. If it cannot be started, or `body` throws,
/// the whole program ends with a message, since the other threads could not do its work.
std::jthread start_thread(std::function<void()> body);

/// Runs `body` on this thread, and ends the program in the same way if it throws.
void run_or_exit(const std::function<void()>& body);

/// Calls run() on each of `servers`, the first on this thread and the rest on threads of their own,
/// announces the listener, and returns when all have returned.
template <typename Servers>
void run_each_on_a_thread(Servers& servers, const Listener& listener) {
  std::vector<std::jthread> threads;
  for (std::size_t i = 1; i < servers.size(); ++i) {
    threads.push_back(start_thread([&servers, i] { servers[i].run(); }));
  }
  announce(listener);
  run_or_exit([&servers] { servers.front().run(); });
}

}  // namespace ladder
