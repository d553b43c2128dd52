// One Session behaves alike on every stage. The Sessions are in odd_sessions.hpp.

#include <csignal>
#include <sstream>
#include <thread>

#include "fixture.hpp"

namespace ladder::conformance {
namespace {

class Seam : public OddServer {
 protected:
  Peer greeted(Buffer buffer = Buffer::usual) {
    Peer peer(server(), buffer);
    EXPECT_EQ(peer.receive_through("\n"), "hello\n");
    return peer;
  }
  static void read_slowly(Peer& peer) {
    std::this_thread::sleep_for(short_timeout / 5);
    peer.receive_some();
  }
};

TEST_F(Seam, ItReceivesWhileASendIsBlocked) {
  Peer peer(serve("echo"));
  const std::string bytes = pattern(30'000'000);
  peer.send(bytes);
  EXPECT_BYTES(peer.receive(bytes.size()), bytes);
}

TEST_F(Seam, ItReceivesWhileSendsNeverBlock) {
  Peer peer(serve("stream"));
  peer.receive(mib);
  peer.send("x");
  peer.drain();
}

TEST_F(Seam, ASessionThatWantsNothingIsLeftAloneUntilItsDeadline) {
  Peer peer(serve("pause"));
  peer.send(pattern(40'000));
  const std::size_t unwanted = std::stoul(peer.receive_through("\n"));
  // The receive that ends a handshake may bring one record more.
  EXPECT_LE(unwanted, subject.uses_tls() ? 16 * kib : 0);
}

TEST_F(Seam, AResetEndsASessionThatWantsNothing) {
  const std::size_t descriptors = serve("deaf").settled_descriptor_count();
  greeted().reset();
  server().wait_for_descriptor_count(descriptors);
}

TEST_F(Seam, ASessionMayChooseItsInputBuffer) {
  Peer peer(serve("own-buffer"));
  const std::string bytes = pattern(200'000);
  peer.send_while_receiving(bytes);
  EXPECT_BYTES(peer.receive(bytes.size()), bytes);
}

TEST_F(Seam, PiecesAndThenAFileRangeLeaveInOrder) {
  std::string numbers;
  for (int number = 0; number < 40; ++number) numbers += std::to_string(number);
  std::string file;
  while (file.size() < 1'000'000) file += std::to_string(file.size());
  const std::string expected = numbers + file.substr(7, 900'000);

  Peer peer(serve("pieces"), Buffer::small);
  EXPECT_BYTES(peer.receive(expected.size()), expected);
  peer.expect_end();
}

TEST_F(Seam, AWakerWorksFromAnyPlace) {
  EXPECT_EQ(Peer(serve("self-waking")).receive_through("\n"), "woken\n");
}

TEST_F(Seam, AWakeUpReachesASessionThatWaitsForInput) {
  serve("member");
  std::array members{greeted(), greeted(), greeted(), greeted()};
  Peer ringer = greeted();
  server().settle();
  ringer.send("r");
  for (Peer& member : members) EXPECT_EQ(member.receive_through("\n"), "ring\n");
}

TEST_F(Seam, AWakeUpReachesASessionThatWaitsForInputAndForRoom) {
  serve("member");
  Peer closer = greeted();
  const std::size_t descriptors = server().settled_descriptor_count();
  Peer blocked = greeted(Buffer::small);
  blocked.deliver("f");
  closer.send("c");
  server().wait_for_descriptor_count(descriptors);
}

TEST_F(Seam, ADeadlineInThePastStarvesNobody) {
  if (subject.uses_tls()) GTEST_SKIP() << "a Peer's handshake may wait for the server to sleep";
  serve("hurried", {{"--threads", "1"}});
  std::array peers{Peer(server()), Peer(server())};
  for (Peer& peer : peers) {
    peer.send("ping");
    EXPECT_EQ(peer.receive(4), "ping");
  }
}

TEST_F(Seam, ASlowReaderDoesNotDelayATimer) {
  const std::size_t descriptors =
      serve("alarm", {{"--timeout", short_timeout_text}}).settled_descriptor_count();
  Peer peer(server(), Buffer::tiny);
  peer.wait_for_input();
  wait_until("the Session's timer ends the connection", [&] {
    read_slowly(peer);
    return server().descriptors().size() <= descriptors;
  });
}

// They share one test, and so one wait.
TEST_F(Seam, ASessionWithOneDeadlineKeepsAPeerThatWasInTimeOrIsStillReading) {
  const std::size_t descriptors =
      serve("simple", {{"--timeout", short_timeout_text}}).settled_descriptor_count();
  Peer peer(server(), Buffer::tiny);
  peer.wait_until_offered();
  server().suspend();
  peer.send("x");
  std::this_thread::sleep_for(short_timeout * 1.1);
  server().resume();
  peer.wait_for_input();

  for (int step = 0; step < 7; ++step) read_slowly(peer);
  EXPECT_GT(server().settled_descriptor_count(), descriptors) << "a slow reader was cut off";
}

TEST_F(Seam, ASessionMayAnswerTheEndOfItsInput) {
  Peer peer(serve("last-words"));
  peer.send(pattern(100'000));
  peer.half_close();
  EXPECT_EQ(peer.receive_through("\n"), "got 100000\n");
  peer.expect_end();
}

TEST_F(Seam, ASessionThatWaitsForInputCanSayGoodbye) {
  Peer peer(serve("last-words"));
  peer.deliver("x");
  server().ask_to_stop(SIGTERM);
  EXPECT_EQ(peer.receive_through("\n"), "goodbye\n");
  peer.expect_end();
}

TEST_F(Seam, AStepThatSaysCloseOrHasNothingToSendEndsOnlyItsConnection) {
  Peer other(serve("abrupt", {{"--threads", "1"}}));
  for (const char* order : {"c", "s"}) {
    Peer peer(server());
    peer.send(order);
    EXPECT_EQ(peer.drain(), 0U);
    other.send("ping");
    EXPECT_EQ(other.receive(4), "ping");
  }
}

TEST_F(Seam, LackOfMemoryInAnyCallEndsOnlyItsConnection) {
  Peer other(serve("greedy"));
  other.wait_until_offered();
  std::vector<std::string> calls{"received", "next", "output", "sent"};
  if (!subject.uses_tls()) calls.emplace_back("input_buffer");  // TLS has a buffer of its own
  for (const std::string& call : calls) {
    const bool uses_tls = false;  // There is no Session to shake hands with.
    EXPECT_EQ(Peer(server(), Buffer::usual, "refused", uses_tls).drain(), 0U);
    Peer peer(server());
    peer.deliver(call);
    peer.send_if_open(call);
    peer.drain();
    other.send("ping");
    EXPECT_EQ(other.receive(4), "ping");
  }
}

TEST_F(Seam, EachPartOfAServiceBelongsToOneThread) {
  if (is_stage("01") || is_stage("02")) {
    EXPECT_EQ(Peer(serve("parts")).receive_through("\n"), "whole\n");
    expect_refusal(run(server_command({{"--cache-size", "1M"}})), 2);
    return;
  }
  serve("parts", {{"--cache-size", "3K"}});
  std::map<int, int> thread_of_part;
  std::map<int, int> part_of_thread;
  for (int visit = 0; visit < 30; ++visit) {
    int part = 0;
    int cache_bytes = 0;
    int thread = 0;
    std::istringstream(Peer(server()).receive_through("\n")) >> part >> cache_bytes >> thread;
    EXPECT_EQ(cache_bytes, is_stage("00") ? 3072 : 1024);
    EXPECT_EQ(thread_of_part.emplace(part, thread).first->second, thread);
    EXPECT_EQ(part_of_thread.emplace(thread, part).first->second, part);
  }
}

TEST_F(Seam, AProtocolMayRefuseItsOwnFlag) {
  Process& refused = run(server_command({{"--SESSION", "two words"}}));
  EXPECT_EQ(refused.wait(), 2);
  EXPECT_EQ(refused.standard_error(), "odd-sessions: there is no Session called two words\n");
}

}  // namespace
}  // namespace ladder::conformance
