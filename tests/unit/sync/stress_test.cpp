#include <thread>
#include <vector>

#include "buffers.hpp"

namespace ladder::sync::test {
namespace {

template <typename Buffer>
class Stress : public testing::Test {};
TYPED_TEST_SUITE(Stress, Buffers, BufferNames);

constexpr int senders = 3;
constexpr int each = 4000;
constexpr int missed = -1;

// Returns what each of three blocking receivers saw at each position.
template <typename Buffer>
std::vector<std::vector<int>> broadcast(std::size_t capacity) {
  std::vector<std::vector<int>> seen(3);
  std::vector<std::jthread> threads;
  {
    const Sender<Buffer> sender(capacity);
    for (std::vector<int>& values : seen) {
      threads.emplace_back([&values, receiver = sender.subscribe()]() mutable {
        for (auto got = receiver.receive(); got.status != Status::closed;
             got = receiver.receive()) {
          values.insert(values.end(), got.missed, missed);
          if (got.value) values.push_back(**got.value);
        }
      });
    }
    for (int id = 0; id < senders; ++id) {
      threads.emplace_back([id, sender] {
        for (int i = 0; i < each; ++i) sender.send(number(id * each + i));
      });
    }
  }
  threads.clear();
  return seen;
}

TYPED_TEST(Stress, AllReceiversSeeOneOrder) {
  const auto seen = broadcast<TypeParam>(senders * each);
  EXPECT_TRUE(seen[0] == seen[1] && seen[1] == seen[2]);
  std::vector<int> counts(senders);
  for (const int value : seen[0]) ASSERT_EQ(value % each, counts.at(value / each)++);
  EXPECT_EQ(counts, std::vector<int>(senders, each));
}

TYPED_TEST(Stress, LagCountsAreExact) {
  const auto seen = broadcast<TypeParam>(4);
  std::vector<int> agreed(senders * each, missed);
  for (const std::vector<int>& values : seen) {
    ASSERT_EQ(values.size(), agreed.size());
    EXPECT_NE(values.back(), missed);
    for (std::size_t position = 0; position < values.size(); ++position) {
      if (agreed[position] == missed) agreed[position] = values[position];
      ASSERT_TRUE(values[position] == missed || values[position] == agreed[position]);
    }
  }
}

// Each send is the only thing that can wake the other thread, so one lost wake-up is a hang.
TYPED_TEST(Stress, NoWakeUpIsLost) {
  const Sender<TypeParam> ping(1), pong(1);
  auto pongs = pong.subscribe();
  const std::jthread echo([&pong, pings = ping.subscribe()]() mutable {
    for (int i = 0; i < 1000; ++i) pong.send(pings.receive().value.value_or(nullptr));
  });
  for (int i = 0; i < 1000; ++i) {
    ping.send(number(i));
    EXPECT_EQ(text(pongs.receive()), std::to_string(i));
  }
}

TYPED_TEST(Stress, ReceiversComeAndGoDuringSends) {
  const Sender<TypeParam> sender(8);
  const Number value = number(1);
  std::atomic<int> visiting = 2;
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 2; ++i) {
      threads.emplace_back([&] {
        while (visiting > 0) sender.send(value);
      });
      threads.emplace_back([&] {
        for (int visit = 0; visit < 3000; ++visit) {
          // A sanitizer reports a waker that runs after this has been freed.
          const auto wakes = std::make_unique<std::atomic<int>>(0);
          auto receiver = sender.subscribe([&count = *wakes] { ++count; });
          for (int polls = visit % 4; polls > 0; --polls) receiver.poll();
        }
        --visiting;
      });
    }
  }
  EXPECT_EQ(value.use_count(), 1) << "a send counted a receiver that never read its value";
}

}  // namespace
}  // namespace ladder::sync::test
