#include "queue.hpp"

#include <gtest/gtest.h>

#include <thread>
#include <utility>

namespace stage02 {
namespace {

class QueueTest : public testing::TestWithParam<const char*> {};

TEST_P(QueueTest, IsFirstInFirstOutUpToItsCapacity) {
  const auto queue = make_queue<int>(GetParam(), 3);
  for (int lap = 0; lap < 4; ++lap) {
    EXPECT_EQ(queue->pop(), std::nullopt);
    for (int item = 0; item < 3; ++item) EXPECT_TRUE(queue->push(item));
    EXPECT_FALSE(queue->push(3));
    EXPECT_EQ(queue->pop(), 0);
    EXPECT_TRUE(queue->push(3));
    for (int item = 1; item < 4; ++item) EXPECT_EQ(queue->pop(), item);
  }
}

// Under ThreadSanitizer this also checks the memory orders, which x86 would forgive.
TEST_P(QueueTest, DeliversEachItemOnceAndInEachProducersOrder) {
  constexpr int pairs = 3;
  constexpr int items_each = 5'000;
  const auto queue = make_queue<int>(GetParam(), 256);
  std::vector<int> deliveries(pairs * items_each);

  const auto produce = [&](int producer) {
    for (int item = producer * items_each; item < (producer + 1) * items_each; ++item) {
      while (!queue->push(item)) std::this_thread::yield();
    }
  };
  const auto consume = [&] {
    std::vector<int> last(pairs, -1);
    for (int count = 0; count < items_each; ++count) {
      std::optional<int> item;
      while (!(item = queue->pop())) std::this_thread::yield();
      EXPECT_LT(std::exchange(last[*item / items_each], *item), *item);
      ++deliveries[*item];
    }
  };
  {
    std::vector<std::jthread> threads;
    for (int pair = 0; pair < pairs; ++pair) {
      threads.emplace_back(produce, pair);
      threads.emplace_back(consume);
    }
  }
  EXPECT_EQ(deliveries, std::vector<int>(deliveries.size(), 1));
}

INSTANTIATE_TEST_SUITE_P(Kinds, QueueTest, testing::Values("spinlock", "two-lock", "mutex"));

}  // namespace
}  // namespace stage02
