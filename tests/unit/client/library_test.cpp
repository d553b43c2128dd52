#include <future>
#include <semaphore>

#include "client/client.hpp"
#include "client/worker.hpp"
#include "support.hpp"

namespace ladder::client {
namespace {

class Library : public EachForm {};
INSTANTIATE_TEST_SUITE_P(, Library, all_forms, name_of_form);

template <typename Script>
auto meanwhile(Script script) {
  return std::async(std::launch::async, script);
}

TEST_P(Library, EchoesEverySize) {
  Broker broker;
  const auto worker = start_worker(echo, {.port = broker.port});
  const auto client = make_client({.host = "localhost", .port = broker.port});
  for (const std::size_t size : {0, 1, 249, 250, 253, 254, 16384, 65531, 65536, 16 << 20, 2}) {
    const Reply reply = client->call(pattern(size));
    EXPECT_EQ(code_of(reply), Code{});
    EXPECT_TRUE(reply.body == pattern(size)) << size;
  }
}

TEST_P(Library, PipelinesMoreThanTheBrokerAndTheKernelWillHold) {
  Broker broker({"--max-message", "1M", "--max-buffered", "2M"});
  const auto first = start_worker(echo, {.port = broker.port, .window = 8});
  const auto second = start_worker(echo, {.port = broker.port});
  const auto client = make_client({.port = broker.port});
  const auto body = [large = pattern(mib)](CallId id) {
    return large.substr(id, id % 2 ? mib : id);
  };
  std::set<CallId> waiting;
  for (CallId id = 0; id < 80; ++id) waiting.insert(client->send(body(id)));
  while (!waiting.empty()) {
    const Reply reply = client->receive();
    ASSERT_EQ(waiting.erase(reply.id), 1U);
    ASSERT_TRUE(reply.body == body(reply.id));
  }
}

TEST_P(Library, AFunctionThatFailsFailsOneCall) {
  Broker broker;
  const auto function = [](std::string request) {
    if (request == "throw") throw std::runtime_error("no such thing");
    if (request == "int") throw 1;
    return request == "grow" ? std::string(11, 'x') : std::move(request);
  };
  const auto worker = start_worker(function, {.port = broker.port, .max_message = 10});
  const auto client = make_client({.port = broker.port, .max_message = 5});
  EXPECT_EQ(client->call("throw").error.value().text(), "no such thing");
  for (const std::string& request : {"throw"s, "int"s, "grow"s, pattern(mib)}) {
    EXPECT_EQ(code_of(client->call(request)), Code::worker_failed);
  }
  EXPECT_EQ(code_of(client->call("123456")), Code::too_large);
  EXPECT_EQ(client->call("12345").body, "12345");
}

TEST_P(Library, HearsTheGoodbyeToABodyStillBeingSentAndReconnects) {
  Broker broker({"--max-message", "1K"});
  const auto worker = start_worker(echo, {.port = broker.port});
  const auto client = make_client({.port = broker.port});
  const Reply reply = client->call(std::string(32 * mib, 'x'));
  EXPECT_EQ(code_of(reply), Code::too_large);
  EXPECT_TRUE(contains(reply.error.value().text(), "--max-message"));
  EXPECT_EQ(client->call("next").body, "next");
}

// A SIGPIPE would end this program.
TEST_P(Library, HearsAGoodbyeThatAResetFollows) {
  FakeBroker broker;
  auto script = meanwhile([&] {
    Wire wire = broker.accept();
    wire.receive(100);
    wire.send(frame(10, "\6bye"));
  });
  const auto client = make_client({.port = broker.port()});
  client->send(std::string(16 * mib, 'x'));
  if (GetParam() == "blocking") script.wait();
  client->send(std::string(mib, 'x'));
  for (int i = 0; i < 2; ++i) {
    EXPECT_STREQ(client->receive().error.value().what(), "shutting down: bye");
  }
}

TEST_P(Library, ALateReplyIsNotTakenForTheNextCalls) {
  FakeBroker broker;
  auto script = meanwhile([&] {
    Wire first = broker.accept();
    EXPECT_EQ(first.receive(9), frame(2) + frame(3, tag(0) + "a"));
    EXPECT_EQ(first.drain(), ECONNRESET);  // the request is withdrawn
    Wire second = broker.accept();
    EXPECT_EQ(second.receive(9), frame(2) + frame(3, tag(1) + "b"));
    second.send(frame(3, tag(0) + "late") + frame(3, tag(1) + "right"));
  });
  const auto client = make_client({.port = broker.port(), .timeout = 1s});
  EXPECT_EQ(code_of(client->call("a")), Code::no_reply);
  EXPECT_EQ(client->call("b").body, "right");
  script.get();
}

TEST_P(Library, RepliesMayOvertakeAndALostConnectionFailsTheRest) {
  FakeBroker broker;
  auto script = meanwhile([&] {
    Wire wire = broker.accept();
    wire.receive(2 + 2 * 7);
    wire.send(frame(3, tag(1) + "B") + frame(3, tag(1) + "twice") + "\x20\3cut");
  });
  const auto client = make_client({.port = broker.port()});
  client->send("a");
  client->send("b");
  const Reply first = client->receive();
  EXPECT_EQ(first.id, 1U);
  EXPECT_EQ(first.body, "B");
  const Reply second = client->receive();
  EXPECT_EQ(second.id, 0U);
  EXPECT_EQ(code_of(second), Code::connection_lost);
}

TEST_P(Library, ConnectingTimesOut) {
  FakeBroker broker(false);
  broker.listen(0);
  const Wire fills_the_queue = connect_to(broker.port());
  try {
    throw make_client({.port = broker.port(), .connect_timeout = 50ms})->call("").error.value();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Code::unreachable);
    EXPECT_TRUE(contains(error.what(), "timed out")) << error.what();
  }
}

TEST_P(Library, AWorkerWaitsForItsBrokerAndReconnects) {
  FakeBroker broker(false);
  std::counting_semaphore<> retried(0);
  std::vector<Code> codes;
  const auto on_retry = [&](const Error& error) {
    codes.push_back(error.code());
    retried.release();
  };
  auto worker = start_worker(
      echo, {.port = broker.port(), .window = 3, .wait_for_broker = true, .on_retry = on_retry});
  conformance::wait_until("it retries", [&] { return retried.try_acquire(); });
  broker.listen();
  for (const bool last : {false, true}) {
    Wire wire = broker.accept();
    EXPECT_EQ(wire.receive(4), frame(4, "\0\3"s));
    wire.send(frame(0, "x") + frame(0, "y"));
    EXPECT_EQ(wire.receive(6), frame(0, "x") + frame(0, "y"));
    if (last) worker.reset();
    if (!last) wire.send(frame(10, "\6"));
  }
  EXPECT_EQ(codes.front(), Code::unreachable);
  EXPECT_EQ(codes.back(), Code::shutting_down);
}

TEST_P(Library, AWorkerThatIsStoppedDeliversItsReply) {
  FakeBroker broker;
  std::promise<void> working;
  const auto function = [&](const std::string& /*request*/) {
    working.set_value();
    return pattern(100'000);
  };
  auto worker = start_worker(function, {.port = broker.port()});
  Wire wire = broker.accept();
  wire.send(frame(0, "job"));
  working.get_future().wait();
  auto stopping = meanwhile([&] { worker.reset(); });
  EXPECT_TRUE(wire.receive(4 + 10 + 100'000).ends_with(pattern(100'000)));
  EXPECT_EQ(wire.drain(), 0);
}

TEST(Blocking, CallThrowsErrorsAndRefusesMisuse) {
  FakeBroker broker;
  Client client({.port = broker.port()});
  Wire wire = broker.accept();
  EXPECT_THROW(client.receive(), std::logic_error);
  wire.send(frame(5, tag(0) + "\1no"));
  EXPECT_THROW(client.call("a"), Error);
  client.send("b");
  EXPECT_THROW(client.call("c"), std::logic_error);
  client.flush();
  EXPECT_EQ(wire.receive(16), frame(2) + frame(3, tag(0) + "a") + frame(3, tag(1) + "b"));
}

TEST(Blocking, RefusesBadOptions) {
  const FakeBroker broker;
  const std::uint16_t port = broker.port();
  EXPECT_THROW(Client({.port = port, .timeout = 0s}), std::invalid_argument);
  EXPECT_THROW(Client({.port = port, .timeout = std::chrono::nanoseconds::max()}),
               std::invalid_argument);
  EXPECT_THROW(Worker(echo, {.port = port, .window = 0}), std::invalid_argument);
  EXPECT_THROW(Worker(nullptr, {.port = port}), std::invalid_argument);
}

}  // namespace
}  // namespace ladder::client
