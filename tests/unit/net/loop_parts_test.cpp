// The parts that event loops share: output, deadlines, the mailbox and the connection limit.

#include <gtest/gtest.h>
#include <poll.h>

#include <map>
#include <random>
#include <string>
#include <thread>

#include "net/connection_limit.hpp"
#include "net/deadlines.hpp"
#include "net/mailbox.hpp"
#include "net/output.hpp"

namespace ladder {
namespace {

using namespace std::chrono_literals;

const TimePoint start = TimePoint{} + 1h;

std::string joined(const Output& output) {
  std::string bytes;
  for (const iovec& piece : output.pieces()) {
    bytes.append(static_cast<const char*>(piece.iov_base), piece.iov_len);
  }
  return bytes;
}

bool readable(int fd, int timeout_ms = 0) {
  pollfd watched{.fd = fd, .events = POLLIN};
  return ::poll(&watched, 1, timeout_ms) == 1;
}

TEST(Output, AnyTwoShortWritesLeaveTheRightRest) {
  const std::string all = "headbody!";
  for (std::size_t first = 0; first <= all.size(); ++first) {
    for (std::size_t second = 0; first + second <= all.size(); ++second) {
      Output output;
      for (const char* piece : {"head", "", "body", "!"}) output.add(piece);
      output.advance(first);
      output.advance(second);
      EXPECT_EQ(joined(output), all.substr(first + second));
      EXPECT_EQ(output.size(), all.size() - first - second);
    }
  }
}

TEST(Output, ItsMemoryFileKeepsInStepWithTheLastPiece) {
  Output output;
  output.add("head");
  output.add("body");
  output.memory_file = {.fd = 9, .offset = 100, .length = 4};
  const auto after = [&](std::size_t bytes) {
    output.advance(bytes);
    return std::pair<int, int>(output.memory_file.offset, output.memory_file.length);
  };
  EXPECT_EQ(after(3), std::pair(100, 4));
  EXPECT_EQ(after(2), std::pair(101, 3));
  EXPECT_EQ(after(2), std::pair(103, 1));
  EXPECT_EQ(after(1).second, 0);
}

TEST(Clock, TimeoutsRoundUpAndStayInRange) {
  EXPECT_EQ(milliseconds_until(never, start), -1);
  EXPECT_EQ(milliseconds_until(start - 1s, start), 0);
  EXPECT_EQ(milliseconds_until(start + 1ns, start), 1);
  EXPECT_EQ(milliseconds_until(start + 24h * 365, start), INT_MAX);
}

TEST(Deadlines, AgreeWithAPlainModel) {
  std::mt19937 random(20261225);
  Deadlines deadlines;
  std::map<int, TimePoint> model;
  for (TimePoint now = start; now < start + 5s; now += 1ms) {
    const int fd = static_cast<int>(random() % 40);
    if (random() % 5 == 0) {
      deadlines.forget(fd);
      model.erase(fd);
    } else {
      const TimePoint when = now + std::chrono::milliseconds(random() % 100);
      deadlines.no_later_than(fd, when);
      TimePoint& alarm = model.try_emplace(fd, when).first->second;
      alarm = std::min(alarm, when);
    }
    while (const std::optional due = deadlines.pop_due(now)) {
      ASSERT_LE(model.at(*due), now);
      model.erase(*due);
    }
    TimePoint earliest = never;
    for (const auto& alarm : model) earliest = std::min(earliest, alarm.second);
    ASSERT_GT(earliest, now);
    ASSERT_EQ(deadlines.earliest(), earliest);
  }
}

TEST(Mailbox, OnlyOtherThreadsWriteToTheEventfd) {
  Mailbox mailbox;
  std::vector<int> got;
  const auto note = [&](int fd) { got.push_back(fd); };
  mailbox.deliver(note);
  mailbox.post(1);
  EXPECT_FALSE(readable(mailbox.fd()));
  std::thread([&] { mailbox.post(2); }).join();
  EXPECT_TRUE(readable(mailbox.fd()));
  mailbox.silence();
  mailbox.deliver(note);
  EXPECT_FALSE(readable(mailbox.fd()));
  EXPECT_EQ(got, (std::vector{1, 2}));
}

TEST(Mailbox, EndlessMailLetsTheLoopGoAndCallsItBack) {
  Mailbox mailbox;
  mailbox.deliver([](int) {});
  mailbox.post(1);
  mailbox.deliver([&](int fd) { mailbox.post(fd); });
  EXPECT_TRUE(readable(mailbox.fd()));
}

TEST(Mailbox, LosesNoWakeUp) {
  constexpr int letters = 20'000;
  Mailbox mailbox;
  const std::jthread sender([&] {
    for (int letter = 0; letter < letters; ++letter) mailbox.post(letter);
  });
  int expected = 0;
  while (expected < letters) {
    ASSERT_TRUE(readable(mailbox.fd(), 30'000)) << "stuck at " << expected;
    mailbox.silence();
    mailbox.deliver([&](int letter) { EXPECT_EQ(letter, expected++); });
  }
}

TEST(ConnectionLimit, ASlotComesBackWhenItIsDestroyed) {
  ConnectionLimit limit(2);
  ConnectionLimit::Slot first = limit.take();
  const ConnectionLimit::Slot second = limit.take();
  EXPECT_TRUE(first && second);
  EXPECT_FALSE(limit.take());
  first.reset();
  EXPECT_TRUE(limit.take());
}

}  // namespace
}  // namespace ladder
