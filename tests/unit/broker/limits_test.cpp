#include "net/error.hpp"
#include "rig.hpp"

namespace ladder::broker::test {
namespace {

constexpr std::size_t most = 64 * 1024;
constexpr Settings tight{.max_message = most, .max_buffered = 2 * most};
constexpr Settings roomy{.max_message = most, .max_buffered = 16 * most};

const Frame small = message("small");
const Frame largest = message(pattern(most));

void write_many(Remote& remote, const Frame& frame, int count) {
  for (int i = 0; i < count; ++i) remote.write(frame);
}

// Answers each job that the worker has or gets with `reply`, and returns how many there were.
std::size_t answer_all(Rig& rig, Remote& worker, const Frame& reply) {
  std::size_t count = 0;
  for (rig.run(); !worker.frames.empty(); rig.say(worker, reply), ++count) {
    worker.frames.pop_front();
  }
  return count;
}

TEST(Limits, TheBudgetMustHoldTwoMessages) {
  EXPECT_NE(make_service({.max_message = 100, .max_buffered = 200}), nullptr);
  EXPECT_THROW(make_service({.max_message = SIZE_MAX / 2 + 1}), UsageError);
  try {
    make_service({.max_message = 100, .max_buffered = 199});
    FAIL();
  } catch (const UsageError& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "--max-buffered", error.what());
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "--max-message", error.what());
  }
}

TEST(Limits, ABodyIsTooLargeByItsLengthAlone) {
  for (const Header header : {Header{Kind::message, most + 1}, Header{Kind::message, UINT64_MAX},
                              Header{Kind::tagged_message, most + 5}}) {
    Rig rig(tight);
    Remote& client = rig.client();
    rig.say(client, announce(header.kind, header.length));
    EXPECT_EQ(client.goodbye(), Code::too_large);
  }
}

TEST(Limits, AnOversizedReplyLosesTheWorkerAndNotTheJob) {
  Rig rig(tight);
  Remote& worker = rig.worker();
  rig.say(rig.client(), small);
  rig.say(worker, announce(Kind::message, most + 1));
  EXPECT_EQ(worker.goodbye(), Code::too_large);
  EXPECT_EQ(rig.echo(rig.worker()), Frames{small});
}

TEST(Limits, TheLargestMessagesPassThroughTheSmallestBudget) {
  for (const std::size_t size : {std::size_t{1}, std::size_t{200}, most}) {
    Rig rig({.max_message = size, .max_buffered = 2 * size});
    const Frames requests = {message(pattern(size)), tagged(1, pattern(size)), message("")};
    for (int i = 0; i < 3; ++i) rig.say(rig.client(), requests[0], requests[1], requests[2]);
    Remote& worker = rig.worker(4);
    EXPECT_EQ(rig.echo(worker).size(), 9u);
    for (Remote& client : rig.remotes) {
      if (&client == &worker) continue;
      EXPECT_EQ(client.take(), requests);
    }
  }
}

TEST(Limits, EmptyRequestsFillAShareAndThenTheBudget) {
  Rig rig(tight);
  const std::size_t each = tight.max_buffered / 4 / bookkeeping_bytes;
  for (std::size_t clients = 1; clients <= 6; ++clients) {
    Remote& client = rig.client();
    write_many(client, message(""), 1000);
    rig.run();
    EXPECT_FALSE(client.step.receive);
    EXPECT_EQ(rig.used() / bookkeeping_bytes,
              std::min(clients * each, tight.max_buffered / bookkeeping_bytes));
  }
  EXPECT_EQ(rig.echo(rig.worker(50)).size(), 6000u);
}

TEST(Limits, AnAnnouncedLengthHoldsNothing) {
  Rig rig(tight);
  for (int i = 0; i < 10; ++i) rig.say(rig.client(), announce(Kind::message, most), "a start");
  EXPECT_EQ(rig.used(), 0u);
  rig.say(rig.client(), largest);
  EXPECT_EQ(rig.echo(rig.worker()), Frames{largest});
}

TEST(Limits, StalledLargeRequestsDoNotHoldUpSmallOnes) {
  Rig rig(roomy);
  for (std::size_t size = most; size >= most / 2; size -= 500) {
    rig.say(rig.client(), announce(Kind::message, most), pattern(size / 2));
  }
  rig.say(rig.client(), small);
  EXPECT_EQ(rig.echo(rig.worker()), Frames{small});
}

TEST(Limits, ATrickleCannotKeepOthersOut) {
  Rig rig(tight);
  Remote& trickler = rig.client();
  rig.say(trickler, announce(Kind::message, most), pattern(5000));
  rig.say(rig.client(), largest);
  for (int i = 0; i < 6; ++i) {
    rig.wait(tight.timeout / 3);
    rig.say(trickler, "x");
  }
  EXPECT_EQ(trickler.goodbye(), Code::timed_out);
  EXPECT_EQ(rig.echo(rig.worker()), Frames{largest});
}

TEST(Limits, SmallRequestsCannotStarveALargeOne) {
  Rig rig(tight);
  for (int i = 0; i < 8; ++i) write_many(rig.client(), small, 1000);
  rig.run();
  rig.say(rig.client(), largest);
  const Frames jobs = rig.echo(rig.worker(16));
  ASSERT_EQ(jobs.size(), 8001u);
  const std::size_t fit_at_once = tight.max_buffered / bookkeeping_bytes;
  EXPECT_LE(std::find(jobs.begin(), jobs.end(), largest) - jobs.begin(), 2 * fit_at_once);
}

TEST(Limits, PausedClientsAreAdmittedInTurn) {
  Rig rig(tight);
  Frames requests;
  for (int i = 0; i < 5; ++i) {
    rig.say(rig.client(), requests.emplace_back(message(pattern(most, i))));
  }
  EXPECT_EQ(rig.echo(rig.worker()), requests);
}

TEST(Limits, AClientOverItsShareGetsNoJobUntilItReads) {
  Rig rig(roomy);
  Remote& worker = rig.worker();
  Remote& deaf = rig.client();
  deaf.reads = false;
  write_many(deaf, small, 20);
  EXPECT_EQ(answer_all(rig, worker, largest), 4u);
  rig.say(rig.client(), message("other"));
  EXPECT_EQ(rig.echo(worker), Frames{message("other")});
  deaf.reads = true;
  EXPECT_EQ(answer_all(rig, worker, largest), 16u);
}

TEST(Limits, TheJobThatHeldRepliesWaitForIsStillDispatched) {
  Rig rig(tight);
  Remote& lost = rig.worker();
  Remote& client = rig.client();
  rig.say(client, message("first"), small, small, small);
  Remote& worker = rig.worker(2);
  EXPECT_EQ(answer_all(rig, worker, largest), 2u);
  lost.reset();
  EXPECT_EQ(rig.echo(worker), (Frames{message("first"), small}));
  EXPECT_EQ(client.take(), (Frames{message("first"), largest, largest, small}));
}

TEST(Limits, OneClientsUnreadRepliesDoNotPauseAnother) {
  Rig rig(tight);
  Remote& worker = rig.worker(10);
  Remote& deaf = rig.client();
  deaf.reads = false;
  write_many(deaf, small, 10);
  EXPECT_EQ(answer_all(rig, worker, largest), 10u);
  rig.say(rig.client(), small);
  EXPECT_EQ(rig.echo(worker), Frames{small});
}

TEST(Limits, RepliesOvershootOnlyByTheJobsAlreadyDispatched) {
  Rig rig(roomy);
  for (int i = 0; i < 50; ++i) {
    Remote& deaf = rig.client();
    deaf.reads = false;
    rig.say(deaf, small);
  }
  Remote& worker = rig.worker();
  EXPECT_EQ(answer_all(rig, worker, largest), 16u);
  for (Remote& remote : rig.remotes) remote.reads = true;
  EXPECT_EQ(answer_all(rig, worker, largest), 34u);
}

TEST(Limits, AWorkerThatAnswersEarlyGetsNoMoreUntilItHasRead) {
  Rig rig(roomy);
  Remote& hasty = rig.worker();
  hasty.reads = false;
  Remote& client = rig.client();
  rig.say(client, largest, small);
  rig.say(hasty, message("early"));
  EXPECT_EQ(client.take(), Frames{message("early")});
  EXPECT_EQ(rig.echo(rig.worker()), Frames{small});
  hasty.reads = true;
  rig.run();
  EXPECT_EQ(hasty.take(), Frames{largest});
}

TEST(Limits, InputThatComesDuringAPauseIsKept) {
  Rig rig(tight);
  Remote& client = rig.client();
  rig.say(client, largest, small);
  ASSERT_FALSE(client.step.receive);
  client.session->received(wire(largest) + wire(small));
  client.session->received({});
  client.step = client.session->next(rig.now);
  rig.wait(10 * tight.timeout);
  rig.echo(rig.worker());
  EXPECT_EQ(client.take(), (Frames{largest, small, largest, small}));
  EXPECT_EQ(client.session, nullptr);
}

}  // namespace
}  // namespace ladder::broker::test
