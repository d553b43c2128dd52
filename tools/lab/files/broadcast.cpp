// Times the two buffers. See "Predict, then measure" in README.md.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

#include "sync/channel.hpp"
#include "sync/mutex_ring.hpp"
#include "sync/mwcas_ring.hpp"

namespace {

using namespace ladder::sync;
using Clock = std::chrono::steady_clock;

constexpr int values = 40'000;

// Until every receiver has had every value. The channel holds them all, so nobody lags.
template <typename Buffer>
double nanoseconds_per_value(int senders, int receivers) {
  std::vector<std::jthread> threads;
  Clock::time_point start;
  {
    const Sender<Buffer> sender(values);
    for (int count = 0; count < receivers; ++count) {
      threads.emplace_back([receiver = sender.subscribe()]() mutable {
        while (receiver.receive().status != Status::closed) {
        }
      });
    }
    start = Clock::now();
    for (int count = 0; count < senders; ++count) {
      threads.emplace_back([sender, senders] {
        for (int value = 0; value < values / senders; ++value) sender.send(value);
      });
    }
  }
  threads.clear();
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count() / values;
}

template <typename Buffer>
double median(int senders, int receivers) {
  std::array<double, 7> runs{};
  for (double& run : runs) run = nanoseconds_per_value<Buffer>(senders, receivers);
  std::sort(runs.begin(), runs.end());
  return runs[runs.size() / 2];
}

}  // namespace

int main() {
  std::puts("Nanoseconds per value\nsenders receivers    locks    MWCAS");
  for (const int senders : {1, 4}) {
    for (const int receivers : {1, 4}) {
      std::printf("%7d %9d %8.0f %8.0f\n", senders, receivers,
                  median<MutexRing<int>>(senders, receivers),
                  median<MwcasRing<int>>(senders, receivers));
    }
  }
}
