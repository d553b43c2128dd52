#include <csignal>
#include <fstream>

#include "support.hpp"

namespace ladder::client {
namespace {

using conformance::wait_until;

void expect_output(const Words& command, const Words& parts) {
  Process process(command);
  EXPECT_EQ(process.wait(), 0) << process.standard_error();
  for (const std::string& part : parts) {
    EXPECT_TRUE(contains(process.standard_output(), part)) << process.standard_output();
  }
}

void expect_failure(const Words& command, int status, const std::string& message) {
  Process process(command);
  EXPECT_EQ(process.wait(), status) << process.command_line();
  EXPECT_TRUE(contains(process.standard_error(), message)) << process.standard_error();
}

Words with_input(const std::string& file, const Words& command) {
  return Words{"sh", "-c", R"(exec "$@" < "$0")", file} + command;
}

class Mq : public EachForm {
 protected:
  Words mq(const std::string& command, std::uint16_t port, const Words& rest = {}) const {
    return Words{built("bin/ladder-mq"), command, "--io", GetParam(), "--port",
                 std::to_string(port)} +
           rest;
  }
};
INSTANTIATE_TEST_SUITE_P(, Mq, all_forms, name_of_form);

TEST_P(Mq, RequestCarriesBytesUnchanged) {
  Broker broker;
  Process worker(mq("worker", broker.port));
  EXPECT_EQ(first_line(worker), "ready");

  const conformance::Scratch scratch;
  const std::string file = scratch.path() / "input";
  for (const std::string& input : {""s, "\0\r\n\xff"s, pattern(3 * mib)}) {
    std::ofstream(file) << input;
    Process request(with_input(file, mq("request", broker.port)));
    EXPECT_EQ(request.wait(), 0) << request.standard_error();
    EXPECT_TRUE(request.standard_output() == input) << input.size();
  }
  for (const char* argument : {"two words", "", "bench", "--json", "[a,b]"}) {
    Process request(with_input(file, mq("request", broker.port, {"--", argument})));
    EXPECT_EQ(request.wait(), 0) << request.standard_error();
    EXPECT_TRUE(request.standard_output() == argument) << argument;
  }
  expect_failure(with_input(file, mq("request", broker.port, {"--max-message", "1K"})), 2,
                 "--max-message");
  worker.signal(SIGTERM);
  EXPECT_EQ(worker.wait(), 0);
}

TEST_P(Mq, BenchCountsItsRequests) {
  Broker broker;
  const Process worker(mq("worker", broker.port, {"--window", "16"}));
  const Words bench = mq("bench", broker.port, {"--requests", "50", "--warmup", "5"});
  expect_output(bench + Words{"--sizes", "0,1K", "--clients", "3", "--in-flight", "4", "--json"},
                {R"({"size":0,"requests":50,"errors":0,"seconds":)",
                 R"({"size":1024,"requests":50,"errors":0,)", "mean_us", "median_us", "p90_us",
                 "p99_us", "max_us"});
  expect_output(bench + Words{"--sizes", "4", "--burst", "16"}, {"a burst of 16", " 64 "});
  expect_failure(bench + Words{"--burst", "16", "--in-flight", "2"}, 2, "--burst or --in-flight");
  expect_failure(bench + Words{"--burst", "16", "--in-flight", "1"}, 2, "--burst or --in-flight");
  expect_failure(bench + Words{"--clients", "6", "--in-flight", "9"}, 2, "at least 54");
  expect_failure(bench + Words{"--clients", "3", "--burst", "25"}, 2, "at least 51");
}

TEST_P(Mq, BenchFailsOnWrongReplies) {
  Broker broker;
  const auto worker =
      start_worker([](const std::string&) { return "same"; }, {.port = broker.port});
  expect_failure(mq("bench", broker.port, {"--sizes", "4", "--requests", "9", "--warmup", "0"}), 1,
                 "9 requests failed");
}

TEST_P(Mq, SaysThatThereIsNoBroker) {
  const FakeBroker refusing(false);
  for (const char* command : {"worker", "request", "bench"}) {
    expect_failure(mq(command, refusing.port()), 1, "is the broker running");
  }
}

TEST_P(Mq, SaysThatThereIsNoWorker) {
  Broker broker;
  for (const char* command : {"request", "bench"}) {
    expect_failure(mq(command, broker.port, {"--timeout", "0.3"}), 1, "is a worker connected");
  }
}

TEST_P(Mq, AWorkerOutlivesItsBrokerAndStopsWhileItWaits) {
  Broker broker;
  Process worker(mq("worker", broker.port));
  expect_output(mq("request", broker.port, {"hello"}), {"hello"});
  broker.signal(SIGTERM);
  wait_until("it retries", [&] { return contains(worker.standard_error(), "cannot connect"); });
  EXPECT_TRUE(contains(worker.standard_error(), "shutting down"));
  worker.signal(SIGINT);
  EXPECT_EQ(worker.wait(), 0);
}

TEST(MqWithoutIoUring, BlockingWorksAndUringExplains) {
  Broker broker;
  const Words mq{built("tests/without-io-uring"), built("bin/ladder-mq")};
  const Words port{"--port", std::to_string(broker.port)};
  const Process worker(mq + Words{"worker"} + port);
  expect_output(mq + Words{"request", "hello"} + port, {"hello"});
  for (const char* command : {"worker", "request", "bench"}) {
    expect_failure(mq + Words{command, "--io", "uring"} + port, 69, "io_uring");
  }
}

TEST(Examples, TheClientIsGreetedByTheWorker) {
  Broker broker;
  const Process worker({built("examples/example-worker"), std::to_string(broker.port)});
  expect_output({built("examples/example-client"), std::to_string(broker.port), "Ada"},
                {"Hello, Ada!\n"});
}

#ifdef WITH_ZEROMQ
TEST(Peers, ZeromqEchoesThroughItsProxy) {
  const std::string peer = built("bench/peer-zeromq");
  Process broker({peer, "broker", "--port", "0"});
  const std::string port = std::to_string(listening_port(broker));
  Process worker({peer, "worker", "--port", port});
  EXPECT_EQ(first_line(worker), "ready");
  expect_output({peer, "bench", "--port", port, "--sizes", "1K", "--requests", "2000", "--burst",
                 "2000", "--warmup", "0", "--json"},
                {R"("requests":2000,"errors":0)"});
  for (Process* process : {&worker, &broker}) {
    process->signal(SIGTERM);
    EXPECT_EQ(process->wait(), 0) << process->standard_error();
  }
}
#endif

}  // namespace
}  // namespace ladder::client
