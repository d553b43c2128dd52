#include "spinlock.hpp"

#include <gtest/gtest.h>

#include <mutex>
#include <vector>

namespace stage02 {
namespace {

TEST(Spinlock, IsOneWordThatSharesNothing) {
  EXPECT_LE(sizeof(Spinlock), sizeof(void*)) << "a mutex is not a spinlock";
  Spinlock first;
  Spinlock second;
  const std::lock_guard outer(first);
  const std::lock_guard inner(second);
}

// Under ThreadSanitizer this also checks the memory orders, which x86 would forgive.
TEST(Spinlock, LetsInOneThreadAtATime) {
  Spinlock lock;
  int count = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 5'000; ++round) {
        const std::lock_guard guard(lock);
        const int seen = count;
        if (round % 500 == 0) std::this_thread::yield();
        count = seen + 1;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(count, 20'000);
}

}  // namespace
}  // namespace stage02
