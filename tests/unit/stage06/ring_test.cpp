#include "ring.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <optional>

#include "../../ci.hpp"
#include "../scripted_session.hpp"
#include "connection.hpp"

namespace stage06 {
namespace {

using namespace ladder::test;

class TunedTest : public testing::Test {
 protected:
  void SetUp() override {
    try {
      ring.emplace(tuning);
    } catch (const Unavailable& reason) {
      if (in_ci()) FAIL() << reason.what();
      GTEST_SKIP() << reason.what();
    }
    ring->enable();
  }

  // The next completion, as "RESULT INPUT", with a "+" if more are to come.
  std::string next() {
    std::string text;
    while (text.empty()) {
      ring->run_once([&](const Completion& done) {
        EXPECT_EQ(done.tag.purpose, Purpose::receive);
        EXPECT_EQ(done.tag.fd, sockets.near.get());
        text += std::to_string(done.result) + " " + std::string(done.input.bytes()) +
                (done.more ? "+" : "");
      });
    }
    return text;
  }

  Tuning tuning{.batching = true, .deferred_work = true, .buffer_ring = true, .multishot = true};
  Sockets sockets{0};
  std::optional<Ring> ring;
};
using BufferRing = TunedTest;

TEST_F(BufferRing, LendsABufferOnlyForInput) {
  ring->receive(sockets.near.get(), false);
  sockets.write("hello");
  EXPECT_EQ(next(), "5 hello");
  ring->receive(sockets.near.get(), false);
  sockets.far.reset();
  EXPECT_EQ(next(), "0 ");
}

TEST_F(BufferRing, GetsEveryBufferBack) {
  for (int round = 1000; round < 2000; ++round) {
    ring->receive(sockets.near.get(), false);
    sockets.write(std::to_string(round));
    ASSERT_EQ(next(), "4 " + std::to_string(round)) << "-105 is ENOBUFS";
  }
}

TEST_F(BufferRing, AMultishotGoesOnUntilItIsCancelled) {
  ring->receive(sockets.near.get(), true);
  sockets.write("a");
  ASSERT_EQ(next(), "1 a+");
  sockets.write("bc");
  ASSERT_EQ(next(), "2 bc+");
  ring->cancel({Purpose::receive, sockets.near.get()});
  EXPECT_EQ(next(), std::to_string(-ECANCELED) + " ");
}

class Multishot : public TunedTest {
 protected:
  void SetUp() override {
    TunedTest::SetUp();
    if (!ring) return;
    connection.emplace(*ring, Accepted{.socket = std::move(sockets.near)}, std::move(owned));
    connection->serve();
  }

  // Does as the server does, until the Session has `bytes`. Returns whether a multishot brought
  // them.
  bool deliver(const std::string& bytes) {
    session.input.clear();
    sockets.write(bytes);
    while (session.input.size() < bytes.size()) turn();
    EXPECT_TRUE(session.input == bytes);
    return armed;
  }
  void turn() {
    ring->run_once([this](Completion& done) {
      if (done.tag.purpose == Purpose::ignored) return;
      armed = done.more;
      connection->on_completion(done);
      EXPECT_FALSE(connection->serve().close);
    });
  }
  // A no-op's completion makes sure that the wait ends.
  bool is_cancelled() {
    for (int count = 0; count < 4; ++count) {
      ring->queue({Purpose::ignored}, io_uring_prep_nop);
      turn();
    }
    return !armed;
  }
  void expect_third_receive_to_be_multishot() {
    EXPECT_FALSE(deliver("first"));
    EXPECT_FALSE(deliver("second"));
    EXPECT_TRUE(deliver("third")) << "two small receives should earn a multishot";
  }

  std::unique_ptr<ScriptedSession> owned = std::make_unique<ScriptedSession>();
  ScriptedSession& session = *owned;
  std::optional<Connection> connection;
  bool armed = false;
};

TEST_F(Multishot, IsEarnedBySmallReceivesAndKept) {
  expect_third_receive_to_be_multishot();
  EXPECT_FALSE(is_cancelled());
  EXPECT_TRUE(deliver("fourth"));
}

TEST_F(Multishot, IsCancelledByInputThatWasNotWanted) {
  expect_third_receive_to_be_multishot();
  session.wants_input = false;
  connection->serve();
  sockets.write("unwanted");
  ASSERT_TRUE(is_cancelled()) << "the multishot goes on under backpressure";
  EXPECT_EQ(session.input, "third") << "input must wait in the ring's buffer until it is wanted";
  session.wants_input = true;
  connection->serve();
  EXPECT_EQ(session.input, "thirdunwanted");
  expect_third_receive_to_be_multishot();
}

TEST_F(Multishot, InputStillComesWhenOthersHoldEverySharedBuffer) {
  const Sockets other{0};
  std::vector<SharedBuffer> held;
  for (int result = 1; result != -ENOBUFS;) {
    other.write("x");
    ring->receive(other.near.get(), false);
    ring->run_once([&](Completion& done) {
      result = done.result;
      held.push_back(std::move(done.input));
    });
  }
  EXPECT_FALSE(deliver("hello"));
}

TEST_F(Multishot, IsCancelledByAFullBuffer) {
  expect_third_receive_to_be_multishot();
  deliver(std::string(receive_buffer_bytes, 'x'));
  EXPECT_TRUE(is_cancelled()) << "the multishot goes on in a flood";
}

// Its memory file does not match its bytes, as a real one would. So the peer sees which was sent.
struct SessionWithMemoryFile : ScriptedSession {
  SessionWithMemoryFile() {
    due = "....";
    EXPECT_EQ(::write(file.get(), "xxFILE", 6), 6);
  }
  Output output() override {
    Output all;
    all.add("head ");
    all.add(due);
    all.memory_file = {.fd = file.get(), .offset = 2, .length = due.size()};
    return all;
  }
  Step plan(TimePoint /*now*/) override { return {.send = sent_bytes < 9}; }

  Fd file{::memfd_create("test", MFD_CLOEXEC)};
};

class ZeroCopy : public TunedTest, public testing::WithParamInterface<bool> {
 protected:
  ZeroCopy() { tuning.shortcuts.zero_copy = GetParam(); }
};
INSTANTIATE_TEST_SUITE_P(OnAndOff, ZeroCopy, testing::Bool());

TEST_P(ZeroCopy, DecidesWhetherTheMemoryFileIsSent) {
  Connection connection(*ring, {.socket = std::move(sockets.near)},
                        std::make_unique<SessionWithMemoryFile>());
  while (connection.serve().send) {
    ring->run_once([&](Completion& done) { connection.on_completion(done); });
  }
  EXPECT_EQ(sockets.read(), GetParam() ? "head FILE" : "head ....");
}

using Interruption = TunedTest;

// The kernel gives these only rarely, so the test makes them up.
TEST_F(Interruption, EndsNoConnection) {
  const int fd = sockets.near.get();
  Connection connection(*ring, {.socket = std::move(sockets.near)},
                        std::make_unique<ScriptedSession>());
  for (const Purpose purpose : {Purpose::receive, Purpose::send}) {
    for (const int error : {EINTR, EAGAIN}) {
      Completion completion{{purpose, fd}, -error};
      connection.on_completion(completion);
    }
  }
  EXPECT_TRUE(connection.serve().receive);
}

}  // namespace
}  // namespace stage06
