#include "client/core/calls.hpp"
#include "client/core/jobs.hpp"
#include "support.hpp"

namespace ladder::client {
namespace {

std::string message(const std::string& body) {
  return std::string(broker::FrameStart::message(std::nullopt, body.size()).bytes()) + body;
}

// One receive, of at most `most` bytes.
void feed(FrameReader& reader, std::string_view& input, std::size_t most = SIZE_MAX) {
  const std::span<char> space = reader.space();
  const std::size_t size = input.copy(space.data(), std::min(space.size(), most));
  input.remove_prefix(size);
  reader.filled(size);
}

std::vector<Frame> frames_in(std::string_view input, std::size_t piece, std::size_t limit = mib) {
  FrameReader reader(limit);
  std::vector<Frame> frames;
  while (!input.empty()) {
    feed(reader, input, piece);
    while (const Frame* frame = reader.next()) frames.push_back(*frame);
  }
  return frames;
}

std::string text_of(const iovec& piece) {
  return {static_cast<const char*>(piece.iov_base), piece.iov_len};
}

TEST(FrameReader, FindsFramesHoweverTheyAreSplit) {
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

TEST(FrameReader, ReceivesALargeBodyInPlace) {
  const std::string bytes = message(pattern(mib));
  std::string_view input = bytes;
  FrameReader reader(mib);
  feed(reader, input, 10);
  ASSERT_EQ(reader.next(), nullptr);
  const void* place = reader.space().data();
  feed(reader, input);
  EXPECT_EQ(reader.next()->body.data(), place);
}

TEST(FrameReader, SkipsWhatIsOverItsLimits) {
  const std::string long_error = "\xfe\x20\x01\x01\x01" + std::string(0x2000, 'e');
  const auto frames = frames_in(message("12345") + long_error + message("1234"), 3, 4);
  ASSERT_EQ(frames.size(), 3U);
  EXPECT_EQ(frames[0].refused, 5U);
  EXPECT_EQ(frames[1].body, std::string(max_error_text, 'e'));
  EXPECT_EQ(frames[2].body, "1234");
  EXPECT_EQ(frames_in(std::string(9, '\xff') + '\0', 10).at(0).refused, UINT64_MAX);
}

TEST(FrameReader, RejectsWhatNoBrokerSends) {
  for (const std::string& input : {"HTTP/1.1 400"s, frame(3, "abc"), frame(10), frame(2)}) {
    EXPECT_THROW(frames_in(input, 100), Error) << input;
  }
}

TEST(OutputQueue, PacksSmallFramesAndLeavesLentBytesAlone) {
  OutputQueue queue;
  queue.add("one");
  queue.add("two");
  ASSERT_EQ(queue.output().pieces().size(), 1U);
  const iovec lent = queue.output().pieces()[0];
  queue.add(std::string(1000, 'x'));
  EXPECT_EQ(queue.output().pieces()[0].iov_base, lent.iov_base);
  EXPECT_EQ(text_of(lent), "onetwo");
  queue.sent(4);
  EXPECT_EQ(text_of(queue.output().pieces()[0]), "wo");
  EXPECT_EQ(queue.size(), 1002U);
}

TEST(OutputQueue, SendsALargeBodyFromItsPlaceAndReusesIt) {
  OutputQueue queue;
  std::string body = pattern(mib);
  const void* place = body.data();
  queue.add_or_swap(body);
  EXPECT_EQ(queue.output().pieces()[0].iov_base, place);
  queue.sent(mib);
  body = pattern(mib);
  queue.add_or_swap(body);
  EXPECT_EQ(body.data(), place);
}

TEST(Calls, AreLimitedInNumber) {
  Calls calls(1s);
  OutputQueue queue;
  for (std::size_t i = 0; i < max_calls; ++i) calls.start(queue, 0);
  EXPECT_THROW(calls.start(queue, 0), std::length_error);
}

TEST(Calls, DoNotPileUpBehindOneThatTimedOutUnsent) {
  Calls calls(1h);
  OutputQueue queue;
  calls.start(queue, 0);
  const std::size_t first_frame = queue.size();
  calls.expire(calls.deadline());
  calls.start(queue, 0);
  EXPECT_THROW(calls.check_not_stalled(queue), Error);
  queue.sent(first_frame);
  EXPECT_NO_THROW(calls.check_not_stalled(queue));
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
  FrameReader reader(mib);
  OutputQueue queue;
  const std::string job = message("");
  std::string_view input = job;
  feed(reader, input);
  jobs.answer(reader, queue);
  EXPECT_EQ(frames_in(text_of(queue.output().pieces()[0]), mib).at(0).body,
            text.substr(0, max_error_text - 1));
}

}  // namespace
}  // namespace ladder::client
