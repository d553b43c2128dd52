// Backpressure: the broker holds a bounded amount, and neither deadlocks nor drops a request.

#include <future>

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

using BrokerLimits = Broker;

// A client's share of this budget is four of the largest messages, less their bookkeeping.
const Flags small_budget{{"--max-message", "64K"}, {"--max-buffered", "1M"}};
// Here one large reply puts a client over its share.
const Flags tight_budget{{"--max-message", "6M"}, {"--max-buffered", "12M"}};

// Takes the jobs that have come, and answers none.
std::size_t count_jobs(const Server& server, BrokerPeer& worker) {
  std::size_t jobs = 0;
  while (server.settle(), worker.has_input()) {
    worker.receive_payload(Kind::message);
    ++jobs;
  }
  return jobs;
}

std::future<void> echo_in_background(BrokerPeer& worker, std::size_t jobs) {
  return std::async(std::launch::async, [&worker, jobs] {
    for (std::size_t i = 0; i < jobs; ++i) {
      worker.send(message(worker.receive_payload(Kind::message)));
    }
  });
}

TEST_F(BrokerLimits, MaxBufferedMustBeTwiceMaxMessage) {
  expect_refusal(run(server_command({{"--max-message", "1M"}, {"--max-buffered", "2047K"}})), 2);
  expect_refusal(run(server_command({{"--max-message", "1G"}})), 2);
  expect_refusal(run(server_command({{"--max-message", "plenty"}})), 2);
  start({{"--max-message", "1024K"}, {"--max-buffered", "2M"}});
  expect_service();
}

TEST_F(BrokerLimits, WithoutRoomItStopsReadingAndLaterLosesNothing) {
  start(small_budget);
  BrokerPeer client = add_client();
  const Flood flood = client.flood(60'000);
  server().wait_until_idle(paused_wake_ups);

  BrokerPeer worker = add_worker(2);
  auto working = echo_in_background(worker, flood.requests);
  client.send_while_receiving(flood.unsent);
  for (std::size_t i = 0; i < flood.requests; ++i) client.expect_message(pattern(60'000, i));
  working.get();
  client.expect_silence();
}

TEST_F(BrokerLimits, EmptyRequestsCountToo) {
  start(small_budget);
  BrokerPeer client = add_client();
  client.offer(repeated(message(""), 100'000));
  BrokerPeer worker = add_worker(65'535);
  server().settle();
  std::size_t jobs = 0;
  for (; worker.has_input(); ++jobs) worker.expect_message("");
  EXPECT_GT(jobs, 0U);
  // No record of a request and its return address fits in four bytes.
  EXPECT_LT(jobs, 65'535U);
}

TEST_F(BrokerLimits, OneClientHoldsAtMostAQuarter) {
  start(small_budget);
  BrokerPeer greedy = add_client();
  greedy.flood(64 * kib);
  BrokerPeer slow = add_worker(1000);
  const std::size_t held = count_jobs(server(), slow);
  EXPECT_GE(held, 2U);
  EXPECT_LE(held, 4U);

  BrokerPeer modest = add_client();
  modest.send(message("room for me"));
  slow.expect_message("room for me");
}

TEST_F(BrokerLimits, AllClientsTogetherHoldAtMostTheBudgetAndHellosAreStillRead) {
  start(small_budget);
  const std::string requests = repeated(message(pattern(64 * kib)), 4);
  std::vector<BrokerPeer> clients;
  for (int i = 0; i < 8; ++i) {
    clients.push_back(add_client());
    clients.back().offer(requests);
  }
  BrokerPeer worker = add_worker(1000);
  const std::size_t held = count_jobs(server(), worker);
  EXPECT_GE(held, 8U);
  EXPECT_LE(held, 16U);

  // Replies are read although they overshoot the budget.
  worker.deliver(repeated(message(pattern(64 * kib)), held));
  clients.front().expect_message(pattern(64 * kib));
}

TEST_F(BrokerLimits, APausedClientsResetGivesBackItsRoom) {
  start(small_budget);
  // Together they would hold more than the whole budget.
  for (int i = 0; i < 6; ++i) {
    BrokerPeer client = add_client();
    client.offer(repeated(message(pattern(64 * kib)), 5));
    lose(client);
  }
  BrokerPeer client = add_client();
  BrokerPeer worker = add_worker();
  round_trip(client, worker, pattern(64 * kib, 1));
}

TEST_F(BrokerLimits, AHalfSentRequestGivesBackItsRoom) {
  start({{"--max-message", "64K"}, {"--max-buffered", "128K"}});
  for (int i = 0; i < 3; ++i) {
    BrokerPeer client = add_client();
    client.deliver(frame_head(Kind::message, 64 * kib) + "part");
    lose(client);
  }
  BrokerPeer client = add_client();
  BrokerPeer worker = add_worker();
  round_trip(client, worker, pattern(64 * kib));
}

// Each request is twice a client's share. Were they admitted piece by piece, the budget would fill
// with halves, and none could be finished.
TEST_F(BrokerLimits, TheLargestRequestsPassThroughTheSmallestBudget) {
  constexpr std::size_t size = 64 * kib;
  start({{"--max-message", "64K"}, {"--max-buffered", "128K"}});
  std::vector<BrokerPeer> clients;
  for (std::size_t id = 0; id < 6; ++id) {
    clients.push_back(add_client());
    clients[id].send(message(pattern(size, id)).substr(0, size / 2));
  }
  BrokerPeer worker = add_worker();
  auto working = echo_in_background(worker, 3 * clients.size());
  const auto finish = [&](std::size_t id) {
    const std::string body = pattern(size, id);
    clients[id].send_while_receiving(repeated(message(body), 3).substr(size / 2));
    for (int i = 0; i < 3; ++i) clients[id].expect_message(body);
  };
  std::vector<std::future<void>> finishing(clients.size());
  for (std::size_t id = 0; id < clients.size(); ++id) {
    finishing[id] = std::async(std::launch::async, finish, id);
  }
  for (auto& each : finishing) each.get();
  working.get();
}

TEST_F(BrokerLimits, AClientOverItsShareGetsNoJobDispatchedUntilItReads) {
  constexpr std::size_t requests = 6;
  start(tight_budget);
  BrokerPeer client = add_client(Buffer::small);
  client.deliver(repeated(message("job"), requests));
  BrokerPeer worker = add_worker();
  const std::string large = pattern(6 * mib);
  std::size_t answered = 0;
  do {
    worker.expect_message("job");
    worker.deliver(message(large));
    // The kernel takes part of the first reply, and the next one needed is always dispatched.
    ASSERT_LE(++answered, 3U) << "jobs keep coming for a client that does not read";
  } while (worker.has_input());

  for (std::size_t i = 0; i < answered; ++i) client.expect_message(large);
  for (std::size_t i = answered; i < requests; ++i) {
    worker.echo("job");
    client.expect_message("job");
  }
}

TEST_F(BrokerLimits, TheJobWhoseReplyIsNeededNextIsAlwaysDispatched) {
  start(tight_budget);
  BrokerPeer client = add_client();
  BrokerPeer leaver = add_worker();
  BrokerPeer worker = add_worker();
  client.send(message("first") + message("second"));
  leaver.expect_message("first");
  worker.expect_message("second");
  // Now the client is over its share, with a reply that it cannot be sent yet.
  const std::string large = pattern(4 * mib);
  worker.deliver(message(large));
  leaver.reset();
  worker.echo("first");
  client.expect_message("first");
  client.expect_message(large);
}

TEST_F(BrokerLimits, PeersThatDoNotReadBlockNobodyAndCostNoCpu) {
  start();
  const std::string large = pattern(overflowing_bytes);
  BrokerPeer deaf_client = add_client(Buffer::small);
  BrokerPeer deaf_worker = add_worker(1, Buffer::small);
  BrokerPeer worker = add_worker();
  deaf_client.deliver(tagged(1, large) + message("job"));
  worker.expect_message("job");
  worker.deliver(message(large));

  BrokerPeer client = add_client();
  round_trip(client, worker, "me too");
  server().wait_until_idle(paused_wake_ups);
  // Though the broker cannot write to it, it still reads from it.
  deaf_client.send(tagged(2, "heard"));
  worker.expect_message("heard");
  deaf_client.expect_message(large);
}

TEST_F(BrokerLimits, AcceptingPausesAtMaxConnectionsAndResumes) {
  start({{"--max-connections", "2"}});
  BrokerPeer worker = add_worker();
  BrokerPeer inside = add_client();
  BrokerPeer outside = connect();
  outside.send(frame(Kind::client_hello) + message("let me in"));
  worker.expect_silence();
  round_trip(inside, worker, "still served");
  inside.close();
  outside.finish_handshake();
  worker.echo("let me in");
  outside.expect_message("let me in");
}

TEST_F(BrokerLimits, KeepAliveWatchesQuietPeers) {
  start();
  const BrokerPeer client = add_client();
  const BrokerPeer worker = add_worker();
  if (!client.far_end()) GTEST_SKIP() << "this kernel does not describe sockets";
  for (const BrokerPeer* peer : {&client, &worker}) {
    EXPECT_TRUE(peer->far_end().value_or(Peer::FarEnd{}).keep_alive);
  }
}

}  // namespace
}  // namespace ladder::conformance
