// What only the asynchronous form can do.
#ifdef WITH_URING

#include <csignal>
#include <fstream>

#include "client/async_client.hpp"
#include "client/async_worker.hpp"
#include "client/client.hpp"
#include "support.hpp"
#include "uring/ring.hpp"

namespace ladder::client {
namespace {

class OneRing : public EachForm {};
INSTANTIATE_TEST_SUITE_P(, OneRing, testing::Values("uring"), name_of_form);

TEST_P(OneRing, CallbacksMayCallAgainAndAFunctionMayStopItsWorker) {
  Broker broker;
  uring::Ring ring;
  std::optional<AsyncWorker> worker;
  const auto grow = [&](const std::string& request) {
    if (request == "xx") worker->stop();
    return request + "x";
  };
  worker.emplace(ring, grow, Options{.port = broker.port});
  AsyncClient client(ring, {.port = broker.port, .timeout = 1h});
  Words replies;
  const AsyncClient::Callback again = [&](Reply& reply) {
    replies.push_back(reply.body);
    if (replies.size() < 3) client.call(reply.body, again);
  };
  client.call("", again);
  ring.run();
  EXPECT_EQ(replies, (Words{"x", "xx", "xxx"}));
}

TEST_P(OneRing, ACallbackMayThrowOrDestroyItsClient) {
  Broker broker;
  const auto worker = start_worker(echo, {.port = broker.port, .window = 4});
  uring::Ring ring;
  auto client = std::make_unique<AsyncClient>(ring, Options{.port = broker.port});
  client->call("a", [](Reply& reply) { throw std::domain_error(reply.body); });
  client->call("b", [&](Reply& reply) {
    client.reset();
    EXPECT_EQ(reply.body, "b");
  });
  client->call("c", [](Reply& /*reply*/) { ADD_FAILURE() << "called after its client's end"; });
  EXPECT_THROW(ring.run(), std::domain_error);
  ring.run();
  EXPECT_EQ(client, nullptr);
}

TEST_P(OneRing, TheExampleServesJobsAndFiles) {
  Broker broker;
  const conformance::Scratch root;
  std::ofstream(root.path() / "page.txt") << "from a file";
  Process example({built("examples/example-one-ring"), "--root", root.path(), "--port", "0",
                   "--broker-port", std::to_string(broker.port)});
  Wire http = connect_to(listening_port(example));

  // The job is answered while the file server is in the middle of a request.
  http.send("GET /page.txt HTTP/1.0\r\n");
  EXPECT_EQ(Client({.port = broker.port}).call("a job"), "a job");
  http.send("\r\n");
  std::string head;
  while (!head.ends_with("\r\n\r\n")) head += http.receive(1);
  EXPECT_TRUE(head.starts_with("HTTP/1.1 200")) << head;
  EXPECT_EQ(http.receive(11), "from a file");

  example.signal(SIGTERM);
  EXPECT_EQ(example.wait(), 0) << example.standard_error();
}

}  // namespace
}  // namespace ladder::client

#endif
