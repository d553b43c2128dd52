#include "aio.hpp"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mman.h>

#include <optional>

#include "../../ci.hpp"
#include "../scripted_session.hpp"

namespace stage04 {
namespace {

using namespace std::chrono_literals;
using namespace ladder;
using namespace ladder::test;
using Results = std::vector<long>;

class AioTest : public testing::Test {
 protected:
  void SetUp() override {
    try {
      aio.emplace(8);
    } catch (const Unavailable& reason) {
      if (in_ci()) FAIL() << reason.what();
      GTEST_SKIP() << reason.what();
    }
    operation.emplace(*aio, [this](long result) {
      EXPECT_FALSE(operation->in_flight()) << "a handler must be free to start the next operation";
      results.push_back(result);
    });
  }

  // Turns enough for a transfer, a poll and a transfer.
  void turn() {
    for (int count = 0; count < 4; ++count) aio->run_once(Clock::now());
  }
  void finish() {
    const TimePoint give_up = Clock::now() + 6s * ladder::test::slowdown();
    while (operation->in_flight() && Clock::now() < give_up) aio->run_once(give_up);
  }

  Sockets sockets;
  std::array<char, 4> buffer{};
  std::optional<AioOperation> operation;
  std::optional<Aio> aio;
  Results results;
};
using AioContext = AioTest;
using AioSockets = AioTest;

TEST_F(AioContext, ReadsAFileAtAnOffset) {
  const Fd file(::memfd_create("file", 0));
  ASSERT_EQ(::write(file.get(), "abcdef", 6), 6);
  operation->read(file.get(), buffer, 3);
  EXPECT_TRUE(operation->in_flight());
  finish();
  EXPECT_EQ(results, Results{3});
  EXPECT_EQ(std::string(buffer.data(), 3), "def");
}

TEST_F(AioContext, APollCompletesOnceWhenItsEventComes) {
  operation->poll(sockets.near.get(), POLLIN);
  turn();
  EXPECT_EQ(results, Results{});
  sockets.write("x");
  finish();
  turn();
  ASSERT_EQ(results.size(), 1U);
  EXPECT_NE(results[0] & POLLIN, 0);
}

TEST_F(AioContext, ARefusedBlockCompletesWithItsErrorAndHoldsUpNoOther) {
  Results others;
  AioOperation before(*aio, [&](long result) { others.push_back(result); });
  AioOperation refused(*aio, [&](long result) { others.push_back(result); });
  before.poll(sockets.near.get(), POLLIN);
  refused.read(-1, buffer, 0);
  operation->poll(sockets.near.get(), POLLOUT);
  finish();
  EXPECT_EQ(others, Results{-EBADF});
  EXPECT_EQ(results.size(), 1U);
}

TEST_F(AioContext, WaitsUntilTheDeadline) {
  const TimePoint deadline = Clock::now() + 20ms;
  aio->run_once(deadline);
  EXPECT_TRUE(Clock::now() >= deadline) << "it returned early";
}

TEST_F(AioSockets, AReceiveCompletesOnlyWithInputOrItsEnd) {
  operation->receive(sockets.near.get(), buffer);
  turn();
  EXPECT_EQ(results, Results{}) << "the handler must never see -EAGAIN";
  sockets.write("hi");
  finish();
  EXPECT_EQ(std::string(buffer.data(), 2), "hi");
  operation->receive(sockets.near.get(), buffer);
  sockets.far.reset();
  finish();
  EXPECT_EQ(results, (Results{2, 0}));
}

TEST_F(AioSockets, ASendMayBeShortAndTheNextWaitsForRoom) {
  std::string text = long_text();
  const std::array pieces{iovec{text.data(), 3}, iovec{text.data() + 3, text.size() - 3}};
  operation->send(sockets.near.get(), pieces);
  finish();
  operation->send(sockets.near.get(), pieces);
  turn();
  ASSERT_EQ(results.size(), 1U) << "the socket is full, so the second send cannot be over";
  EXPECT_TRUE(sockets.read() == text.substr(0, results[0]));
  finish();
  ASSERT_EQ(results.size(), 2U);
  EXPECT_GT(results[1], 0);
}

}  // namespace
}  // namespace stage04
