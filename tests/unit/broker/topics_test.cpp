#include <map>
#include <thread>

#include "broker/subscriber.hpp"
#include "rig.hpp"

namespace ladder::broker::test {
namespace {

Frame subscribe(const std::string& topic) {
  return {Kind::subscribe, topic};
}

Frame event(const std::string& topic, const std::string& body) {
  return {Kind::event, static_cast<char>(topic.size()) + topic + body};
}

Remote& subscriber(Rig& rig, const std::string& topic) {
  Remote& remote = rig.client();
  rig.say(remote, subscribe(topic));
  EXPECT_EQ(remote.take(), Frames{subscribe(topic)});
  return remote;
}

// Leaves one event stuck on its way out, so that later ones stay in their channels.
void stall(Rig& rig, Remote& remote, const std::string& topic) {
  remote.reads = false;
  rig.say(remote, event(topic, "stuck"));
}

class OnChannel : public testing::TestWithParam<Channel> {};
INSTANTIATE_TEST_SUITE_P(Topics, OnChannel, testing::Values(Channel::mutex, Channel::mwcas));

TEST_P(OnChannel, AnEventIsKeptUntilItsLastSubscriberHasItOrGoes) {
  Rig rig({.channel = GetParam(), .topic_capacity = 2});
  Remote& slow = subscriber(rig, "t");
  Remote& publisher = rig.client();
  stall(rig, slow, "t");
  rig.say(publisher, event("t", "1"), event("t", "2"), event("t", "3"));
  EXPECT_EQ(rig.hub.topics().kept_bytes(), 2 * (3 + event_header_bytes) + slot_bytes);
  slow.reads = true;
  rig.run();
  const Frame lagged{Kind::lagged, std::string("\1t\0\0\0\0\0\0\0\1", 10)};
  EXPECT_EQ(slow.take(), (Frames{event("t", "stuck"), lagged, event("t", "2"), event("t", "3")}));
  EXPECT_EQ(rig.hub.topics().kept_bytes(), slot_bytes);

  stall(rig, slow, "t");
  rig.say(publisher, event("t", "4"));
  slow.reset();
  EXPECT_EQ(rig.hub.topics().kept_bytes(), 0u);
  EXPECT_EQ(rig.hub.topics().find("t"), nullptr);
}

TEST_P(OnChannel, TheSubscriberWithMostBytesUnreadIsEvicted) {
  Rig rig({.channel = GetParam(), .max_topic_bytes = 200'000});
  Remote& many_small = subscriber(rig, "small");
  Remote& few_large = subscriber(rig, "large");
  Remote& publisher = rig.client();
  stall(rig, many_small, "small");
  stall(rig, few_large, "large");
  for (int i = 0; i < 50; ++i) rig.say(publisher, event("small", "x"));
  for (int i = 0; i < 4; ++i) rig.say(publisher, event("large", pattern(60'000)));
  EXPECT_LE(rig.hub.topics().kept_bytes(), 20'000u);
  many_small.reads = few_large.reads = true;
  rig.run();
  EXPECT_EQ(few_large.goodbye(), Code::timed_out);
  EXPECT_EQ(many_small.take().size(), 51u);
}

TEST_P(OnChannel, SlotsComeWithTheBacklogAndGoWithItsSubscriber) {
  Rig rig({.channel = GetParam(), .topic_capacity = 65536});
  Remote& publisher = subscriber(rig, "t");
  Remote& slow = subscriber(rig, "t");
  Remote& later = subscriber(rig, "t");
  EXPECT_EQ(rig.hub.topics().kept_bytes(), 0u);
  stall(rig, slow, "t");
  for (int i = 0; i < 100; ++i) rig.say(publisher, event("t", "x"));
  EXPECT_EQ(rig.hub.topics().kept_bytes(), 100 * (3 + event_header_bytes) + 127 * slot_bytes);

  later.take();
  stall(rig, later, "t");
  rig.say(publisher, event("t", "1"), event("t", "2"), event("t", "3"));
  slow.reset();
  EXPECT_EQ(rig.hub.topics().kept_bytes(), 3 * (3 + event_header_bytes) + 3 * slot_bytes);
  later.reads = true;
  rig.run();
  EXPECT_EQ(later.take(),
            (Frames{event("t", "stuck"), event("t", "1"), event("t", "2"), event("t", "3")}));
}

TEST_P(OnChannel, UnusedSlotsAreFreedBeforeAnyoneIsEvicted) {
  Rig rig({.channel = GetParam(), .max_topic_bytes = 128 * 1024});
  Remote& client = rig.client();
  for (int topic = 0; topic < 20; ++topic) {
    client.write(subscribe(std::to_string(topic)));
    for (int i = 0; i < 200; ++i) client.write(event(std::to_string(topic), "x"));
    rig.run();
    ASSERT_EQ(client.take().size(), 201u);
    ASSERT_LE(rig.hub.topics().kept_bytes(), 128 * 1024u);
  }
}

// If it freed only what one event needs, each later event would start another search of them all.
TEST_P(OnChannel, OneRoundOfEvictionsFreesAnEighthOfTheBudget) {
  constexpr std::size_t budget = 1024 * 1024;
  Rig rig({.channel = GetParam(), .max_topic_bytes = budget});
  Remote& publisher = rig.client();
  std::vector<Remote*> stalled;
  for (std::size_t before = 0; rig.hub.topics().kept_bytes() >= before;) {
    before = rig.hub.topics().kept_bytes();
    const std::string topic = std::to_string(stalled.size());
    stall(rig, *stalled.emplace_back(&subscriber(rig, topic)), topic);
    rig.say(publisher, event(topic, pattern(30'000 - 10 * stalled.size())));
    ASSERT_LT(stalled.size(), 100u);
  }
  EXPECT_LE(rig.hub.topics().kept_bytes(), budget - budget / 8);
  EXPECT_GT(rig.hub.topics().kept_bytes(), budget - budget / 8 - 31'000);
  stalled.front()->reads = stalled.back()->reads = true;
  rig.run();
  EXPECT_EQ(stalled.front()->goodbye(), Code::timed_out);
  EXPECT_EQ(stalled.back()->goodbye(), std::nullopt);
}

TEST_P(OnChannel, AtShutdownSubscribersLeaveWithoutGoingThroughTheirBacklog) {
  Rig rig({.channel = GetParam()});
  Remote& first = subscriber(rig, "t");
  Remote& second = subscriber(rig, "t");
  stall(rig, first, "t");
  rig.say(second, event("t", "only the first has yet to read this"));
  stall(rig, second, "t");
  rig.stop();
  const std::size_t kept = rig.hub.topics().kept_bytes();
  first.reset();
  EXPECT_EQ(rig.hub.topics().kept_bytes(), kept);
  second.reset();
  EXPECT_EQ(rig.hub.topics().kept_bytes(), 0u);
}

TEST_P(OnChannel, NoEventIsLostWhileOtherThreadsResizeTheChannel) {
  constexpr std::size_t events = 3000;
  Hub hub({.channel = GetParam(), .topic_capacity = 2 * events});
  const auto act = [&](Subscriber& who, Kind kind, std::string_view payload) {
    EXPECT_FALSE(who.act_on(kind, hub.pool().copy(payload)));
  };
  Subscriber reader(hub.topics(), hub.pool(), [] {});
  act(reader, Kind::subscribe, "t");
  reader.collect();
  const auto publish = [&](char name) {
    for (std::size_t count = 0; count < events;) {
      Subscriber visitor(hub.topics(), hub.pool(), [] {});
      act(visitor, Kind::subscribe, "t");
      for (int i = 0; i < 10; ++i) {
        act(visitor, Kind::event, std::string("\1t") + name + std::to_string(count++));
      }
      std::this_thread::yield();
    }
  };
  const std::jthread one(publish, 'a');
  const std::jthread two(publish, 'b');
  std::map<char, std::size_t> counts;
  while (counts['a'] + counts['b'] < 2 * events) {
    for (Queue<Message> batch = reader.collect(); !batch.empty();) {
      const Message got = batch.pop_front();
      ASSERT_EQ(got.topic_kind, Kind::event);
      ASSERT_EQ(got.body.view().substr(3), std::to_string(counts[got.body.view()[2]]++));
    }
    std::this_thread::yield();
  }
}

TEST_P(OnChannel, ABusyTopicDoesNotStarveAQuietOne) {
  Rig rig({.channel = GetParam()});
  Remote& client = subscriber(rig, "busy");
  rig.say(client, subscribe("quiet"));
  stall(rig, client, "busy");
  for (int i = 0; i < 20; ++i) rig.say(client, event("busy", pattern(60'000)));
  rig.say(client, event("quiet", "me too"));
  client.reads = true;
  rig.run();
  const Frames frames = client.take();
  EXPECT_EQ(frames.size(), 23u);
  EXPECT_LT(std::find(frames.begin(), frames.end(), event("quiet", "me too")) - frames.begin(), 8);
}

TEST(Topics, EventsAlreadyPublishedComeBeforeAnUnsubscribeIsConfirmed) {
  Rig rig;
  Remote& client = rig.client();
  const Frame unsubscribe{Kind::unsubscribe, "t"};
  rig.say(client, subscribe("t"), event("t", "1"), unsubscribe, event("t", "2"));
  EXPECT_EQ(client.take(), (Frames{subscribe("t"), event("t", "1"), unsubscribe}));
}

TEST(Topics, ConfirmationsDoNotPileUp) {
  Rig rig;
  Remote& client = rig.client();
  client.reads = false;
  for (int i = 0; i < 20'000; ++i) client.write(subscribe("t"));
  rig.run();
  EXPECT_FALSE(client.unread.empty());
  client.reads = true;
  rig.run();
  EXPECT_EQ(client.take().size(), 20'000u);
}

TEST(Topics, SubscriptionsAndTopicsHaveLimits) {
  Rig rig({.topic_capacity = 1});
  for (std::size_t topic = 0; topic < max_topics; ++topic) {
    if (topic % max_subscriptions == 0) rig.client();
    rig.remotes.back().write(subscribe(std::to_string(topic)));
  }
  Remote& newcomer = subscriber(rig, "0");
  rig.say(newcomer, subscribe("one more"));
  EXPECT_EQ(newcomer.goodbye(), Code::too_large);

  Remote& first = rig.remotes.front();
  EXPECT_EQ(first.take().size(), max_subscriptions);
  rig.say(first, subscribe("4000"));
  EXPECT_EQ(first.goodbye(), Code::too_large);
  subscriber(rig, "one more");
}

}  // namespace
}  // namespace ladder::broker::test
