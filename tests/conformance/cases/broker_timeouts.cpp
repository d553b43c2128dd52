// Connections that the broker ends: after --timeout or --job-timeout, and at shutdown.

#include <csignal>
#include <thread>

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

using BrokerTimeouts = Broker;
using BrokerShutdown = Broker;

// They share one test, and so one wait.
TEST_F(BrokerTimeouts, EveryKindOfStallGetsGoodbye5) {
  const std::size_t descriptors =
      start({{"--timeout", short_timeout_text}}).settled_descriptor_count();
  const std::string hello = frame(Kind::client_hello);
  const auto began = Clock::now();
  std::vector<BrokerPeer> stalled;
  for (const std::string& bytes : {std::string(), hello.substr(0, 1), hello + "\xfe\x01",
                                   hello + frame_head(Kind::message, 10) + "half",
                                   hello + frame_head(Kind::message, mib) + "part"}) {
    stalled.emplace_back(server()).send(bytes);
  }
  stalled.emplace_back(server()).send(frame(Kind::worker_hello) + "\xfe");
  stalled.front().wait_for_input();
  EXPECT_GE(Clock::now() - began, short_timeout * 0.9) << "the timeout came early";
  for (BrokerPeer& peer : stalled) peer.expect_goodbye(Code::timed_out);
  stalled.clear();
  server().wait_for_descriptor_count(descriptors);
}

TEST_F(BrokerTimeouts, PeersThatStopReadingAreDropped) {
  start({{"--timeout", short_timeout_text}});
  const std::string large = pattern(overflowing_bytes);
  const std::string large_frame = message(large);
  BrokerPeer client = add_client();
  const std::size_t descriptors = server().settled_descriptor_count();
  BrokerPeer worker = add_worker();
  BrokerPeer deaf_worker = add_worker(1, Buffer::small);
  BrokerPeer deaf_client = add_client(Buffer::small);
  deaf_client.send(message("job"));
  worker.expect_message("job");
  client.deliver(large_frame);
  worker.send(large_frame);

  // The deaf worker's job comes to the other.
  worker.expect_message(large);
  worker.send(message("done"));
  client.expect_message("done");
  worker.close();
  server().wait_for_descriptor_count(descriptors);
  EXPECT_LT(deaf_client.drain(), large.size());
}

// Each of these two peers goes on reading, which renews only the wait for it to read.
TEST_F(BrokerTimeouts, ASlowReaderGetsNoMoreTimeForItsJobOrItsFrame) {
  start({{"--timeout", short_timeout_text}, {"--job-timeout", short_timeout_text}, {"--log", ""}});
  const std::string large = message(pattern(overflowing_bytes));
  BrokerPeer client = add_client();
  BrokerPeer slow_client = add_client(Buffer::tiny);
  BrokerPeer worker = add_worker();
  slow_client.send(message("job"));
  worker.expect_message("job");
  worker.deliver(large);
  slow_client.send(frame_head(Kind::message, mib) + pattern(8000));
  lose(worker);
  BrokerPeer slow_worker = add_worker(1, Buffer::tiny);
  client.send(large);

  const auto has_logged = [&](const char* text) {
    return contains(server().standard_error(), text);
  };
  wait_until("the frame and the job time out", [&] {
    std::this_thread::sleep_for(short_timeout / 5);
    slow_client.receive_some();
    slow_worker.receive_some();
    return has_logged("a frame stalled") && has_logged("a job was not answered");
  });
}

TEST_F(BrokerTimeouts, AHalfClosedClientWaitsOnlySoLong) {
  SKIP_IF_EXCUSED("half-close");
  start({{"--timeout", short_timeout_text}});
  BrokerPeer client = add_client();
  client.send(message("dropped"));
  client.half_close();
  client.expect_goodbye(Code::timed_out);
  expect_service();
}

TEST_F(BrokerTimeouts, QuietWaitingPausedAndSlowPeersStay) {
  start({{"--timeout", short_timeout_text}, {"--max-message", "64K"}, {"--max-buffered", "1M"}});
  BrokerPeer quiet = add_client();
  BrokerPeer worker = add_worker();
  BrokerPeer waiting = add_client();
  waiting.deliver(message("in hand") + message("waiting"));
  // It is paused in the middle of a frame.
  BrokerPeer paused = add_client();
  const std::string body = pattern(60'000);
  const std::string requests = repeated(message(body), 6);
  const std::size_t sent = paused.offer(requests);

  BrokerPeer slow = add_client();
  const std::string slow_body = pattern(15);
  slow.send(frame_head(Kind::message, slow_body.size()));
  for (const char byte : slow_body) {
    std::this_thread::sleep_for(short_timeout / 10);
    slow.send({&byte, 1});
  }

  for (BrokerPeer* peer : {&quiet, &waiting, &paused, &slow}) peer->expect_silence();
  paused.send_while_receiving(requests.substr(sent));
  for (int job = 0; job < 9; ++job) worker.send(message(worker.receive_payload(Kind::message)));
  waiting.expect_message("in hand");
  waiting.expect_message("waiting");
  for (int i = 0; i < 6; ++i) paused.expect_message(body);
  slow.expect_message(slow_body);
  round_trip(quiet, worker, "awake");
}

TEST_F(BrokerTimeouts, AJobsTimeRunsFromWhenItBecomesTheOldest) {
  start({{"--job-timeout", short_timeout_text}});
  BrokerPeer client = add_client();
  BrokerPeer hung = add_worker(2);
  client.send(message("a") + message("b"));
  hung.expect_message("a");
  hung.expect_message("b");
  std::this_thread::sleep_for(short_timeout / 4);
  const auto oldest_since = Clock::now();
  hung.send(message("a"));
  hung.expect_goodbye(Code::timed_out);
  EXPECT_GE(Clock::now() - oldest_since, short_timeout * 0.9) << "the timeout came early";

  // The job has now waited for longer than --job-timeout, which does not count.
  BrokerPeer heir = add_worker();
  heir.echo("b");
  client.expect_message("a");
  client.expect_message("b");
}

TEST_F(BrokerTimeouts, AJobThatHangsThreeWorkersGetsCode2) {
  start({{"--job-timeout", "0.05"}});
  BrokerPeer client = add_client();
  std::array hung{add_worker(), add_worker(), add_worker()};
  BrokerPeer spared = add_worker();
  client.send(message("poison"));
  for (BrokerPeer& worker : hung) {
    // On a busy machine the time may be up before the job has even left.
    Frame first = worker.receive_frame();
    if (first.kind == Kind::message) first = worker.receive_frame();
    EXPECT_EQ(first.kind, Kind::goodbye);
  }
  client.expect_error(Code::workers_lost);
  spared.expect_silence();
}

TEST_F(BrokerShutdown, AWorkerThatHalfClosesWithItsJobUnreadIsLetGo) {
  start();
  BrokerPeer client = add_client();
  const std::size_t without_worker = server().settled_descriptor_count();
  BrokerPeer deaf = add_worker(0, Buffer::small);
  client.deliver(message(pattern(overflowing_bytes)));
  deaf.half_close();
  server().wait_for_descriptor_count(without_worker);
  client.reset();
  server().ask_to_stop(SIGTERM);
  EXPECT_EQ(server().wait(), 0);
}

TEST_F(BrokerShutdown, EveryPeerGetsGoodbye6) {
  start();
  std::array peers{connect(), add_client(), add_client(), add_client()};
  peers[2].deliver(message("waiting for a worker"));
  peers[3].deliver(frame_head(Kind::message, mib) + "part");
  server().ask_to_stop(SIGTERM);
  for (BrokerPeer& peer : peers) {
    peer.expect_goodbye(Code::shutting_down);
    peer.close();
  }
  EXPECT_EQ(server().wait(), 0);
}

TEST_F(BrokerShutdown, AJobInHandIsFinishedFirst) {
  start();
  BrokerPeer client = add_client();
  BrokerPeer busy = add_worker();
  BrokerPeer idle = add_worker();
  client.send(message("job"));
  busy.expect_message("job");
  server().ask_to_stop(SIGINT);
  idle.expect_goodbye(Code::shutting_down);
  server().settle();

  const std::string reply = pattern(mib);
  busy.send(message(reply));
  client.expect_message(reply);
  client.expect_goodbye(Code::shutting_down);
  busy.expect_goodbye(Code::shutting_down);
}

TEST_F(BrokerShutdown, DoesNotWaitForEverForAHungWorkerOrADeafClient) {
  start({{"--timeout", "600"}, {"--job-timeout", "600"}});
  BrokerPeer worker = add_worker();
  BrokerPeer deaf = add_client(Buffer::small);
  deaf.send(message("job"));
  worker.expect_message("job");
  worker.deliver(message(pattern(overflowing_bytes)));
  BrokerPeer client = add_client();
  client.send(message("never answered"));
  worker.expect_message("never answered");

  server().ask_to_stop(SIGTERM);
  client.expect_goodbye(Code::shutting_down);
  worker.expect_goodbye(Code::shutting_down);
  EXPECT_EQ(server().wait(), 0);
}

}  // namespace
}  // namespace ladder::conformance
