#include "net/session.hpp"

#include <gtest/gtest.h>

#include <string>

namespace ladder {
namespace {

using namespace std::chrono_literals;

// A protocol that does what the test tells it, and notes what it hears.
struct Puppet : Session {
  Step plan(TimePoint /*now*/) override {
    if (says_last_word) linger();
    return wanted;
  }
  void on_input(std::string_view bytes) override { heard += bytes; }
  void on_end_of_input() override { heard += "<end>"; }
  void on_stop() override { heard += "<stop>"; }
  Output output() override { return {}; }
  void sent(std::size_t /*bytes*/) override {}

  Step wanted{.receive = true};
  bool says_last_word = false;
  std::string heard;
};

const TimePoint noon = TimePoint{} + 12h;

TEST(Session, AsksForNoInputAfterItsEndButGoesOnSending) {
  Puppet session;
  session.wanted = {.receive = true, .send = true};
  session.received("a");
  session.received("");
  session.received("");
  const Step step = session.next(noon);
  EXPECT_EQ(session.heard, "a<end>");
  EXPECT_FALSE(step.receive);
  EXPECT_TRUE(step.send);
  EXPECT_FALSE(step.close);
}

TEST(Session, LingeringEndsOutputOnceAndDiscardsInputUntilThePeerCloses) {
  Puppet session;
  session.says_last_word = true;
  EXPECT_TRUE(session.next(noon).end_output);
  session.received("more");
  const Step step = session.next(noon + 1s);
  EXPECT_FALSE(step.end_output);
  EXPECT_TRUE(step.receive);
  EXPECT_EQ(step.deadline, noon + linger_time);
  session.received("");
  EXPECT_TRUE(session.next(noon + 1s).close);
  EXPECT_EQ(session.heard, "");
}

TEST(Session, LingeringIsBounded) {
  Puppet session;
  session.says_last_word = true;
  session.next(noon);
  EXPECT_FALSE(session.next(noon + linger_time - 1ms).close);
  EXPECT_TRUE(session.next(noon + linger_time).close);
}

TEST(Session, StopIsHeardOnceAndBoundsTheRest) {
  Puppet session;
  session.stop(noon);
  session.stop(noon + 1s);
  EXPECT_EQ(session.heard, "<stop>");
  EXPECT_EQ(session.next(noon + 1s).deadline, noon + stop_time);
  EXPECT_TRUE(session.next(noon + stop_time).close);
  EXPECT_LT(stop_time, 5s);
}

TEST(Session, AClosedSessionAsksForNothingAndHearsNothing) {
  Puppet session;
  session.wanted = {.receive = true, .send = true};
  session.close();
  session.received("late");
  const Step step = session.next(noon);
  EXPECT_TRUE(step.close);
  EXPECT_FALSE(step.receive || step.send);
  EXPECT_EQ(session.heard, "");
}

}  // namespace
}  // namespace ladder
