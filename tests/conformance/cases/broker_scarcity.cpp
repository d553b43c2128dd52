// The system gives the broker less memory than its budgets allow.

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

class BrokerScarcity : public Broker {
 protected:
  void SetUp() override {
    start({{"--max-message", "64M"}});
    if (is_sanitized(server())) GTEST_SKIP() << "a sanitizer ends the program if memory runs out";
  }

  // Sends `bytes` again and again, until the broker refuses `peer`.
  static void send_until_refused(BrokerPeer& peer, const std::string& bytes) {
    for (std::size_t sent = 0; !peer.has_input(); sent += bytes.size()) {
      ASSERT_LT(sent, 128 * mib) << "the broker holds more than its limit allows";
      peer.send(bytes);
    }
    peer.expect_goodbye(Code::too_large);
  }
};

TEST_F(BrokerScarcity, ALargeRequestThatDoesNotFitIsRefusedAndTheOthersAreServed) {
  BrokerPeer worker = add_worker();
  BrokerPeer modest = add_client();
  std::vector<BrokerPeer> clients;
  while (clients.size() < 8) clients.push_back(add_client());
  server().leave_memory(80 * mib);

  const std::string request = message(pattern(16 * mib));
  for (BrokerPeer& client : clients) client.deliver(request.substr(0, 8 * kib));
  clients.back().expect_goodbye(Code::too_large);
  round_trip(modest, worker, "small");
  clients.front().send(request.substr(8 * kib));
  worker.echo(pattern(16 * mib));
  clients.front().expect_message(pattern(16 * mib));
}

TEST_F(BrokerScarcity, SmallRequestsCannotUseUpTheLastByte) {
  BrokerPeer modest = add_client();
  std::array greedy{add_client(), add_client()};
  server().leave_memory(24 * mib);
  send_until_refused(greedy[0], repeated(message(pattern(3000)), 100));
  send_until_refused(greedy[1], repeated(message("x"), 10'000));
  BrokerPeer worker = add_worker();
  round_trip(modest, worker, "small");
}

TEST_F(BrokerScarcity, AReplyThatDoesNotFitLosesTheWorkerAndNotTheJob) {
  BrokerPeer client = add_client();
  BrokerPeer lavish = add_worker();
  BrokerPeer heir = add_worker();
  server().leave_memory(12 * mib);
  client.send(message("job"));
  lavish.expect_message("job");
  lavish.send(frame_head(Kind::message, 64 * mib) + pattern(8 * kib));
  lavish.expect_goodbye(Code::too_large);
  heir.echo("job");
  client.expect_message("job");
}

}  // namespace
}  // namespace ladder::conformance
