#include "ring.hpp"

#include <gtest/gtest.h>

#include <map>
#include <optional>

#include "../../ci.hpp"
#include "../scripted_session.hpp"
#include "connection.hpp"

namespace stage05 {
namespace {

using namespace ladder::test;

class Queues : public testing::Test {
 protected:
  void SetUp() override {
    try {
      ring.emplace();
    } catch (const Unavailable& reason) {
      if (in_ci()) FAIL() << reason.what();
      GTEST_SKIP() << reason.what();
    }
  }

  // The results of the next `count` completions, by the descriptor in their tags.
  std::multimap<int, int> results(std::size_t count) {
    std::multimap<int, int> all;
    while (all.size() < count) {
      ring->run_once([&](const Completion& done) {
        EXPECT_EQ(done.tag.purpose, Purpose::send);
        all.emplace(done.tag.fd, done.result);
      });
    }
    return all;
  }

  Sockets sockets{0};
  std::optional<Ring> ring;
};

TEST_F(Queues, EachCompletionHasItsRequestsTagAndResult) {
  ring->queue({Purpose::send, 1}, io_uring_prep_send, sockets.near.get(), "hello", 5, 0);
  ring->queue({Purpose::send, 2}, io_uring_prep_send, -1, "hello", 5, 0);
  EXPECT_EQ(sockets.read(), "") << "a request should only be queued, until the next wait";
  EXPECT_EQ(results(2), (std::multimap<int, int>{{1, 5}, {2, -EBADF}}));
  EXPECT_EQ(sockets.read(), "hello");
}

TEST_F(Queues, ATurnWaitsForACompletion) {
  __kernel_timespec soon{.tv_nsec = 20'000'000};
  ring->queue({Purpose::alarm}, io_uring_prep_timeout, &soon, 0, 0);
  int result = 0;
  // The end of another ring in this process can cut one wait short.
  for (int turn = 0; turn < 5 && result == 0; ++turn) {
    ring->run_once([&](const Completion& done) { result = done.result; });
  }
  EXPECT_EQ(result, -ETIME) << "run_once() should sleep until a completion comes";
}

TEST_F(Queues, TakeMoreRequestsThanTheyHaveEntries) {
  std::multimap<int, int> expected;
  for (int number = 0; number < 2000; ++number) {
    ring->queue({Purpose::send, number}, io_uring_prep_nop);
    expected.emplace(number, 0);
  }
  EXPECT_TRUE(results(expected.size()) == expected) << "each should complete exactly once";
}

TEST_F(Queues, ATurnEndsThoughCompletionsKeepComing) {
  ring->queue({Purpose::ignored}, io_uring_prep_nop);
  int handled = 0;
  ring->run_once([&](const Completion& /*done*/) {
    if (++handled < 100) ring->queue({Purpose::ignored}, io_uring_prep_nop);
    ring->submit();
  });
  EXPECT_EQ(handled, 1) << "completions that come during a turn belong to the next";
}

class RingConnection : public Queues {
 protected:
  void SetUp() override {
    Queues::SetUp();
    if (ring) connection.emplace(*ring, Accepted{.socket = std::move(sockets.near)}, take());
  }

  // Does as the server does.
  Step turn() {
    ring->run_once([this](const Completion& done) { connection->on_completion(done); });
    return connection->serve();
  }

  ScriptedSession* session = nullptr;
  std::optional<Connection> connection;

 private:
  std::unique_ptr<Session> take() {
    auto owned = std::make_unique<ScriptedSession>();
    session = owned.get();
    return owned;
  }
};

TEST_F(RingConnection, ReportsInputAndItsEnd) {
  connection->serve();
  sockets.write("hello");
  while (session->input.empty()) turn();
  EXPECT_EQ(session->input, "hello");
  sockets.far.reset();
  while (session->input == "hello") turn();
  EXPECT_EQ(session->input, "hello<end>");
}

TEST_F(RingConnection, GoesOnAfterAShortSend) {
  session->due = long_text();
  connection->serve();
  std::string arrived;
  while (session->sent_bytes < session->due.size()) {
    ring->queue({Purpose::ignored}, io_uring_prep_nop);  // so that the wait ends
    ASSERT_FALSE(turn().close);
    arrived += sockets.read();
  }
  ASSERT_TRUE(session->was_told_of(arrived.size()));
  EXPECT_TRUE(arrived == session->due) << "the peer got " << arrived.size() << " bytes";
}

TEST_F(RingConnection, AFailedSendClosesIt) {
  session->wants_input = false;
  session->due = "hello";
  sockets.far.reset();
  for (Step step = connection->serve(); !step.close;) step = turn();
  EXPECT_EQ(session->sent_bytes, 0U);
}

// The kernel gives these only rarely, so the test makes them up.
TEST_F(RingConnection, AnInterruptedRequestIsNoError) {
  for (const Purpose purpose : {Purpose::receive, Purpose::send}) {
    for (const int error : {EINTR, EAGAIN}) connection->on_completion({{purpose}, -error});
  }
  session->due = "hello";
  const Step step = connection->serve();
  EXPECT_TRUE(step.receive && step.send);
}

TEST_F(RingConnection, SaysCloseOnlyOnceItsRequestsHaveCompleted) {
  connection->serve();
  ring->submit();
  session->close();
  ASSERT_FALSE(connection->serve().close)
      << "The mistake: the Step says close while the kernel still has the receive's buffer.";
  // Once every request has completed, nothing would bring the server back to this connection.
  bool has_completed = false;
  while (!has_completed) {
    ring->run_once([&](const Completion& done) {
      has_completed |= done.tag.purpose == Purpose::receive;
      if (done.tag.fd >= 0) connection->on_completion(done);
    });
  }
  EXPECT_TRUE(connection->serve().close)
      << "The mistake: the receive has completed, and the Step still does not say close. Wait only "
         "for the receive and the send.";
}

}  // namespace
}  // namespace stage05
