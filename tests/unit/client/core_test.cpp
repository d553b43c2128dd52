#include "client/core/calls.hpp"
#include "client/core/jobs.hpp"
#include "support.hpp"

namespace ladder::client {
namespace {

std::string message(const std::string& body) {
  return std::string(broker::FrameStart::message(std::nullopt, body.size()).bytes()) + body;
}

// One receive, of at most `most` bytes.
void feed(Inbox& inbox, std::string_view& input, std::size_t most = SIZE_MAX) {
  const std::span<char> space = inbox.space();
  const std::size_t size = input.copy(space.data(), std::min(space.size(), most));
  input.remove_prefix(size);
  inbox.filled(size);
}

std::vector<Frame> frames_in(std::string_view input, std::size_t piece, std::size_t limit = mib) {
  Inbox inbox(limit);
  std::vector<Frame> frames;
  while (!input.empty()) {
    feed(inbox, input, piece);
    while (const Frame* frame = inbox.next()) frames.push_back(*frame);
  }
  return frames;
}

std::string text_of(const iovec& piece) {
  return {static_cast<const char*>(piece.iov_base), piece.iov_len};
}

TEST(Inbox, FindsFramesHoweverTheyAreSplit) {
  const Words bodies{"", pattern(253), pattern(254), pattern(65535), pattern(65536), "end"};
  std::string input = frame(5, tag(7) + "\2lost");
  for (const std::string& body : bodies) input += message(body);

  for (const std::size_t piece : {1, 3, 255, 20000, 1000000}) {
    const std::vector frames = frames_in(input, piece);
    ASSERT_EQ(frames.size(), 1 + bodies.size());
    EXPECT_EQ(frames[0].tag, 7U);
    EXPECT_EQ(frames[0].code, Code::workers_lost);
    EXPECT_EQ(frames[0].body, "lost");
    for (std::size_t i = 0; i < bodies.size(); ++i) EXPECT_TRUE(frames[1 + i].body == bodies[i]);
  }
}

TEST(Inbox, ReceivesALargeBodyInPlace) {
  const std::string bytes = message(pattern(mib));
  std::string_view input = bytes;
  Inbox inbox(mib);
  feed(inbox, input, 10);
  ASSERT_EQ(inbox.next(), nullptr);
  const void* place = inbox.space().data();
  feed(inbox, input);
  EXPECT_EQ(inbox.next()->body.data(), place);
}

TEST(Inbox, SkipsWhatIsOverItsLimits) {
  const std::string long_error = "\xfe\x20\x01\x01\x01" + std::string(0x2000, 'e');
  const auto frames = frames_in(message("12345") + long_error + message("1234"), 3, 4);
  ASSERT_EQ(frames.size(), 3U);
  EXPECT_EQ(frames[0].refused, 5U);
  EXPECT_EQ(frames[1].body, std::string(max_error_text, 'e'));
  EXPECT_EQ(frames[2].body, "1234");
  EXPECT_EQ(frames_in(std::string(9, '\xff') + '\0', 10).at(0).refused, UINT64_MAX);
}

TEST(Inbox, RejectsWhatNoBrokerSends) {
  for (const std::string& input : {"HTTP/1.1 400"s, frame(3, "abc"), frame(10), frame(2)}) {
    EXPECT_THROW(frames_in(input, 100), Error) << input;
  }
}

TEST(Outbox, PacksSmallFramesAndLeavesLentBytesAlone) {
  Outbox outbox;
  outbox.add("one");
  outbox.add("two");
  ASSERT_EQ(outbox.output().pieces().size(), 1U);
  const iovec lent = outbox.output().pieces()[0];
  outbox.add(std::string(1000, 'x'));
  EXPECT_EQ(outbox.output().pieces()[0].iov_base, lent.iov_base);
  EXPECT_EQ(text_of(lent), "onetwo");
  outbox.sent(4);
  EXPECT_EQ(text_of(outbox.output().pieces()[0]), "wo");
  EXPECT_EQ(outbox.size(), 1002U);
}

TEST(Outbox, SendsALargeBodyFromItsPlaceAndReusesIt) {
  Outbox outbox;
  std::string body = pattern(mib);
  const void* place = body.data();
  outbox.add_or_swap(body);
  EXPECT_EQ(outbox.output().pieces()[0].iov_base, place);
  outbox.sent(mib);
  body = pattern(mib);
  outbox.add_or_swap(body);
  EXPECT_EQ(body.data(), place);
}

TEST(Calls, AreLimitedInNumber) {
  Calls calls(1s);
  Outbox outbox;
  for (std::size_t i = 0; i < max_calls; ++i) calls.start(outbox, 0);
  EXPECT_THROW(calls.start(outbox, 0), std::length_error);
}

TEST(Calls, DoNotPileUpBehindOneThatTimedOutUnsent) {
  Calls calls(1h);
  Outbox outbox;
  calls.start(outbox, 0);
  const std::size_t first_frame = outbox.size();
  calls.expire(calls.deadline());
  calls.start(outbox, 0);
  EXPECT_THROW(calls.check_worth_keeping(outbox), Error);
  outbox.sent(first_frame);
  EXPECT_NO_THROW(calls.check_worth_keeping(outbox));
}

TEST(Jobs, BackOffUpToTwoSecondsEvenIfBriefConnectionsSucceed) {
  const Options options;
  Jobs jobs(echo, options);
  const Error error(Code::unreachable, "no");
  EXPECT_THROW(jobs.failed(error), Error);
  for (const auto pause : {50ms, 100ms, 200ms, 400ms, 800ms, 1600ms, 2000ms, 2000ms}) {
    const TimePoint before = Clock::now();
    jobs.connected();
    const TimePoint retry = jobs.failed(error);
    EXPECT_GE(retry, before + pause);
    EXPECT_LE(retry, Clock::now() + pause);
  }
}

TEST(Jobs, CutALongErrorBetweenCharacters) {
  const Options options;
  const std::string text = "x" + conformance::repeated("é", max_error_text);
  Jobs jobs([&](const std::string&) -> std::string { throw std::runtime_error(text); }, options);
  Inbox inbox(mib);
  Outbox outbox;
  const std::string job = message("");
  std::string_view input = job;
  feed(inbox, input);
  jobs.answer(inbox, outbox);
  EXPECT_EQ(frames_in(text_of(outbox.output().pieces()[0]), mib).at(0).body,
            text.substr(0, max_error_text - 1));
}

}  // namespace
}  // namespace ladder::client
