#include "connection.hpp"

#include <gtest/gtest.h>

#include <optional>

#include "../../ci.hpp"
#include "../scripted_session.hpp"

namespace stage07 {
namespace {

using namespace ladder::test;

class Awaiting : public testing::Test {
 protected:
  void SetUp() override {
    try {
      ring.emplace();
    } catch (const Unavailable& reason) {
      if (in_ci()) FAIL() << reason.what();
      GTEST_SKIP() << reason.what();
    }
  }

  void start() {
    connection.emplace(*ring, Accepted{.socket = std::move(sockets.near)}, std::move(owned));
    step = connection->interrupt();
  }

  // Does as the server does, but never sleeps.
  void turn() {
    ring->queue({Purpose::ignored}, io_uring_prep_nop);
    ring->run_once([this](const Completion& done) {
      if (done.tag.fd >= 0) step = connection->on_completion(done);
    });
    arrived += sockets.read();
  }

  template <typename Condition>
  bool turn_until(Condition condition) {
    const TimePoint limit = Clock::now() + std::chrono::seconds(10);
    while (!condition() && Clock::now() < limit) turn();
    return condition();
  }

  Sockets sockets{0};
  std::unique_ptr<ScriptedSession> owned = std::make_unique<ScriptedSession>();
  ScriptedSession* session = owned.get();
  std::optional<Connection> connection;
  std::optional<Ring> ring;
  Step step;
  std::string arrived;
};

class Duplex : public Awaiting {};

TEST_F(Awaiting, ReportsInputAndItsEnd) {
  start();
  sockets.write("hello");
  ASSERT_TRUE(turn_until([&] { return session->input == "hello"; })) << session->input;
  ::shutdown(sockets.far.get(), SHUT_WR);
  EXPECT_TRUE(turn_until([&] { return session->input.starts_with("hello<end>"); }));
}

TEST_F(Awaiting, GoesOnAfterAShortSend) {
  session->wants_input = false;
  session->due = long_text();
  start();
  ASSERT_TRUE(turn_until([&] { return session->sent_bytes >= session->due.size(); }));
  ASSERT_TRUE(session->was_told_of(arrived.size()));
  EXPECT_TRUE(arrived == session->due) << "the peer got " << arrived.size() << " bytes";
}

TEST_F(Awaiting, SaysCloseOnlyOnceItsOperationsHaveCompleted) {
  start();
  turn();
  session->close();
  ASSERT_FALSE(connection->interrupt().close)
      << "The mistake: the Step says close while the kernel still has the receive's buffer.";
  EXPECT_TRUE(turn_until([&] { return step.close; })) << "nothing has ended the receive";
}

TEST_F(Duplex, SendsWhileTheFirstCoroutineWaitsForInput) {
  start();
  for (const char* word : {"one", "two"}) {
    session->due += word;
    connection->interrupt();
    ASSERT_TRUE(turn_until([&] { return session->sent_bytes == session->due.size(); }));
    sockets.write(word);
    ASSERT_TRUE(turn_until([&] { return session->input == session->due; }));
  }
  EXPECT_EQ(arrived, "onetwo");
}

TEST_F(Duplex, ReceivesWhileTheFirstCoroutineWaitsToSend) {
  session->wants_input = false;
  session->due = long_text();
  start();
  session->wants_input = true;
  connection->interrupt();
  sockets.write("hello");
  ASSERT_TRUE(turn_until([&] { return session->input == "hello"; }));
  EXPECT_LT(session->sent_bytes, session->due.size()) << "the receive waited for the whole send";
  ASSERT_TRUE(turn_until([&] { return session->sent_bytes >= session->due.size(); }));

  session->due += "more";
  connection->interrupt();
  EXPECT_TRUE(turn_until([&] { return arrived == session->due; }));
}

}  // namespace
}  // namespace stage07
