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
  EXPECT_EQ(rig.hub.topics().kept_bytes(), 2 * (3 + bookkeeping_bytes));
  slow.reads = true;
  rig.run();
  const Frame lagged{Kind::lagged, std::string("\1t\0\0\0\0\0\0\0\1", 10)};
  EXPECT_EQ(slow.take(), (Frames{event("t", "stuck"), lagged, event("t", "2"), event("t", "3")}));
  EXPECT_EQ(rig.hub.topics().kept_bytes(), 0u);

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
