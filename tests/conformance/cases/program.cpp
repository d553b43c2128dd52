// The command line, start-up and exit, for either protocol.

#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

using Program = Conformance;
using ProgramMechanism = Conformance;
using ProgramShutdown = Conformance;

bool has_ipv6_loopback() {
  const Fd socket(::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
  return ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// A peer that the server has accepted, and that waits for nothing.
Peer quiet_peer(const Server& server) {
  if (subject.protocol == "broker") return new_client(server);
  HttpClient client(server);
  client.get("/");
  return client;
}

TEST_F(Program, AnnouncesItsPortOnLoopbackAndThenSaysNothing) {
  start();
  expect_service();
  server().ask_to_stop(SIGTERM);
  server().wait();
  EXPECT_NE(server().port(), "0");
  EXPECT_EQ(server().standard_output(), "listening on 127.0.0.1:" + server().port() + "\n");
  if (!subject.excuses.contains("threads")) {
    EXPECT_EQ(server().standard_error(), "");
  }
}

TEST_F(Program, ListensOnIpv6) {
  if (!has_ipv6_loopback()) GTEST_SKIP() << "this system has no ::1";
  start({{"--host", "::1"}});
  EXPECT_EQ(server().standard_output(), "listening on [::1]:" + server().port() + "\n");
  expect_service();
}

TEST_F(Program, ListensOnAName) {
  start({{"--host", "localhost"}});
  ASSERT_TRUE(server().host() == "127.0.0.1" || server().host() == "::1") << server().host();
  expect_service();
}

TEST_F(Program, HelpGivesTheFlagsAndTheDefaultPort) {
  Process& help = run({subject.program, subject.protocol, "--help"});
  EXPECT_EQ(help.wait(), 0);
  for (const char* text : {"--host", "--port", "--threads", "--timeout", "--max-connections",
                           "--log", subject.protocol == "http" ? "8080" : "5555"}) {
    EXPECT_TRUE(contains(help.standard_output(), text)) << text;
  }
}

TEST_F(Program, SaysSoIfThreadsHasNoEffect) {
  const std::string said = run({subject.program, subject.protocol, "--help"}).standard_output() +
                           start({{"--threads", "3"}}).standard_error();
  EXPECT_EQ(contains(said, "no effect"), subject.excuses.contains("threads")) << said;
  expect_service();
}

TEST_F(Program, RefusesAMissingOrUnknownCommand) {
  expect_refusal(run({subject.program}), 2);
  expect_refusal(run({subject.program, "gopher"}), 2);
}

TEST_F(Program, RefusesABadFlagAndNamesIt) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"--no-such-flag", ""}, {"--port", "65536"},       {"--port", "eighty"},
      {"--threads", "0"},     {"--timeout", "-1"},       {"--timeout", "nan"},
      {"--timeout", ""},      {"--max-connections", "0"}};
  for (const auto& [flag, value] : mistakes) {
    Process& refused = run(server_command({{flag, value}}));
    expect_refusal(refused, 2);
    EXPECT_TRUE(contains(refused.standard_error(), flag)) << flag;
  }
}

// A stage that lacks one of these flags refuses it too.
TEST_F(ProgramMechanism, RefusesAFlagThatItCouldNotObey) {
  std::vector<std::vector<std::string>> mistakes{
      {"--timeout", "5", "--timeout", "6"},
      {"--without", "deferred-work", "--without", "multishot", "--sqpoll"},
      {"--without", "batching", "--without", "nothing"},
      {"--direct", "--tls-cert", "a.pem", "--tls-key", "a.key"},
      {"--file", "sendfile", "--tls-cert", "a.pem", "--tls-key", "a.key"}};
  if (subject.protocol == "broker") {
    mistakes.push_back({"--direct"});
    mistakes.push_back({"--file", "read"});
  } else {
    mistakes.push_back({"--direct", "--cache-size", "1M"});
  }
  for (const std::vector<std::string>& flags : mistakes) {
    std::vector<std::string> command{subject.program, subject.protocol, "--port", "0"};
    command.insert(command.end(), {"--max-connections", "8"});
    command.insert(command.end(), flags.begin(), flags.end());
    Process& refused = run(command);
    expect_refusal(refused, 2);
    EXPECT_TRUE(contains(refused.standard_error(), flags.front())) << refused.standard_error();
  }
}

TEST_F(Program, RefusesAPortInUse) {
  const std::string port = start().port();
  Process& second = run(server_command({{"--port", port}}));
  expect_refusal(second, 1);
  EXPECT_TRUE(contains(second.standard_error(), port));
  expect_service();
}

TEST_F(Program, UsesNoCpuWhenIdle) {
  start();
  expect_service();
  Peer served = quiet_peer(server());
  Peer silent(server());
  silent.wait_until_offered();
  Peer halfway(server());
  halfway.deliver(subject.protocol == "http" ? "GET / HT" : frame(Kind::client_hello) + "\x05");
  server().wait_until_idle(idle_wake_ups);
}

// Ctrl-Z and `fg` make several kinds of wait fail with EINTR, even with no signal handler.
TEST_F(Program, SurvivesBeingSuspended) {
  start();
  Peer peer = quiet_peer(server());
  server().settle();
  server().suspend();
  server().resume();
  expect_service();
  peer.expect_silence();
}

TEST_F(ProgramShutdown, ExitsCleanlyOnEitherSignalAsSoonAsItListens) {
  for (const int signal : {SIGINT, SIGTERM}) {
    start().ask_to_stop(signal);
    EXPECT_EQ(server().wait(), 0);
  }
}

TEST_F(ProgramShutdown, LeavesThePortFreeAtOnce) {
  const std::string port = start().port();
  // The side that closes first is left in TIME_WAIT. That defeats a bind() without SO_REUSEADDR,
  // and keeps the kernel from giving the port to another test meanwhile.
  Peer peer = quiet_peer(server());
  server().ask_to_stop(SIGTERM);
  peer.drain();
  peer.close();
  EXPECT_EQ(server().wait(), 0);

  EXPECT_EQ(start({{"--port", port}}).port(), port);
  expect_service();
}

// The kernel closes an io_uring, and any listener that it holds, some time after its process ends.
TEST_F(ProgramShutdown, ARestartStraightAfterSigkillListens) {
  const std::string port = start().port();
  std::vector<Peer> peers;  // They keep the kernel from giving the port to another test.
  for (int i = 0; i < 8; ++i) {
    peers.push_back(quiet_peer(server()));
    server().signal(SIGKILL);
    expect_exit(server(), 128 + SIGKILL);
    start({{"--port", port}});
  }
  expect_service();
}

TEST_F(ProgramShutdown, ARestartWaitsAMomentForThePort) {
  Server& first = start();
  const Peer peer = quiet_peer(first);
  Server& second = launch({{"--port", first.port()}});
  // Not settle(), which may take all of that moment, as the server wakes for each try.
  wait_until("the second server has tried the port", [&] {
    return second.ended() || (!second.descriptors_of("socket:").empty() &&
                              contains(second.proc("status"), "State:\tS"));
  });
  first.signal(SIGKILL);
  expect_exit(first, 128 + SIGKILL);
  ASSERT_TRUE(second.wait_until_listening());
  expect_service();
}

// timeout(1) signals its child, and then the whole group. These differ, or the kernel would merge
// them.
TEST_F(ProgramShutdown, TwoSignalsTogetherAreOneRequest) {
  start().suspend();
  server().signal(SIGINT);
  server().signal(SIGTERM);
  server().resume();
  EXPECT_EQ(server().wait(), 0);
}

TEST_F(ProgramShutdown, EndsConnectionsInEveryState) {
  start();
  std::vector<Peer> peers;
  for (int i = 0; i < 5; ++i) {
    peers.push_back(quiet_peer(server()));
    peers.emplace_back(server());
    peers.emplace_back(server()).deliver(subject.protocol == "http" ? "GET /" : "\x02");
  }
  for (Peer& peer : peers) peer.wait_until_offered();
  server().signal(SIGINT);
  for (Peer& peer : peers) {
    peer.drain();
    peer.close();
  }
  EXPECT_EQ(server().wait(), 0);
}

TEST_F(ProgramShutdown, ExitsWhileAcceptingIsPaused) {
  start({{"--max-connections", "1"}});
  Peer inside = quiet_peer(server());
  Peer outside(server());
  outside.wait_until_offered();
  server().ask_to_stop(SIGTERM);
  inside.drain();
  inside.close();
  outside.close();
  EXPECT_EQ(server().wait(), 0);
}

}  // namespace
}  // namespace ladder::conformance
