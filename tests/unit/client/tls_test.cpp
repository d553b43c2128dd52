#ifdef WITH_TLS
#include <array>
#include <cstdlib>
#include <future>

#include "client/topics.hpp"
#include "support.hpp"
#include "tls/stream.hpp"

namespace ladder::client {
namespace {

std::string certificate_file(const std::string& name) {
  return built("tests/certificates/" + name);
}

Words members_only() {
  return {"--tls-cert",      certificate_file("server.pem"),
          "--tls-key",       certificate_file("server.key"),
          "--tls-client-ca", certificate_file("authority.pem")};
}

Options as(const std::string& name, std::uint16_t port, const std::string& trusted = "authority") {
  return {.port = port,
          .tls = tls::client_context({.certificate = certificate_file(name + ".pem"),
                                      .key = certificate_file(name + ".key"),
                                      .authority = certificate_file(trusted + ".pem")})};
}

// Exit handlers run in reverse order, so ours runs after any that OpenSSL adds.
[[noreturn]] void use_tls_while_exiting() {
  std::atexit([] {
    tls::client_context({});
    std::_Exit(0);
  });
  tls::client_context({});
  std::exit(1);
}

// Stage 01's detached threads may still be ending then.
TEST(TlsDeathTest, ExitLeavesOpensslAlone) {
  // A new process, which has not used OpenSSL.
  testing::GTEST_FLAG(death_test_style) = "threadsafe";
  EXPECT_EXIT(use_tls_while_exiting(), testing::ExitedWithCode(0), "");
}

class OverTls : public EachForm {
 protected:
  // The blocking form fails as it connects, and the other in its call.
  Error failure_of_a_call(const Options& options) const {
    try {
      return make_client(options)->call("x").error.value();
    } catch (const Error& error) {
      return error;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, OverTls, all_forms, name_of_form);

TEST_P(OverTls, BodiesOfEverySizeArriveWhole) {
  const Broker broker(members_only());
  const auto worker = start_worker(echo, as("client", broker.port));
  const auto client = make_client(as("client", broker.port));
  for (const std::size_t size : {0, 1, 16383, 16384, 16385, 65535, 65536, 65537, 8 << 20}) {
    const std::string body = pattern(size, size);
    EXPECT_TRUE(client->call(body).body == body) << size;
  }
}

TEST_P(OverTls, ManyCallsAtOnceDoNotDeadlock) {
  const Broker broker(members_only());
  Options options = as("client", broker.port);
  options.window = 8;
  const auto worker = start_worker(echo, options);
  const auto client = make_client(options);
  const auto body_of = [](CallId id) { return pattern(id % 3 == 0 ? 300'000 : id, id); };
  for (CallId id = 0; id < 150; ++id) client->send(body_of(id));
  for (int left = 150; left > 0; --left) {
    const Reply reply = client->receive();
    EXPECT_TRUE(!reply.error && reply.body == body_of(reply.id)) << reply.id;
  }
}

TEST_P(OverTls, AWorkerThatStopsDeliversItsReply) {
  const Broker broker(members_only());
  std::promise<void> started;
  const auto answer = [&](const std::string& /*request*/) {
    started.set_value();
    return pattern(4 * mib);
  };
  auto worker = start_worker(answer, as("client", broker.port));
  auto reply = std::async([&] { return make_client(as("client", broker.port))->call("x"); });
  started.get_future().wait();
  worker.reset();
  EXPECT_TRUE(reply.get().body == pattern(4 * mib));
}

TEST_P(OverTls, EachSideLearnsWhyTheOtherRefusedIt) {
  Broker broker(members_only() + Words{"--log"});
  const Error refused = failure_of_a_call(as("stranger", broker.port));
  EXPECT_EQ(refused.code(), Code::tls_failed);
  EXPECT_TRUE(contains(refused.what(), "refused us")) << refused.what();

  const Error distrusted = failure_of_a_call(as("client", broker.port, "stranger"));
  EXPECT_EQ(distrusted.code(), Code::tls_failed);
  EXPECT_TRUE(contains(distrusted.what(), "certificate is not accepted")) << distrusted.what();
  conformance::wait_until("the broker logs the client's alert", [&] {
    return contains(broker.standard_error(), "TLS: the other side refused us");
  });
}

TEST_P(OverTls, TheHandshakeCountsTowardsTheConnectTimeout) {
  const FakeBroker silent;
  Options options = as("client", silent.port());
  options.connect_timeout = 50ms;
  EXPECT_EQ(failure_of_a_call(options).code(), Code::unreachable);
}

// Plays a broker's side of the handshake. What TLS 1.3 sends after it stays in `stream`.
void shake_hands(Wire& wire, tls::Stream& stream) {
  std::array<char, tls::record_bytes> plain;
  while (!stream.established()) {
    const std::string_view answer = stream.output();
    wire.send(answer);
    stream.sent(answer.size());
    stream.received(wire.receive(1));
    stream.read(plain);
  }
}

TEST(TopicsOverTls, APublisherDoesNotTakeALateSessionTicketForTheStartOfAGoodbye) {
  FakeBroker broker;
  const auto context = tls::server_context(
      {.certificate = certificate_file("server.pem"), .key = certificate_file("server.key")});
  const auto stream = context->accept();
  auto connected = std::async(
      std::launch::async, [&] { return std::make_unique<Publisher>(as("client", broker.port())); });
  std::unique_ptr<Publisher> publisher;  // outlives the wire, or it would wait for a confirmation
  Wire wire = broker.accept();
  shake_hands(wire, *stream);
  publisher = connected.get();

  publisher->publish("news", "hello");
  ASSERT_GT(stream->unsent(), 0U);
  wire.send(stream->output());
  publisher->flush();

  std::array<char, tls::record_bytes> plain;
  for (std::string text; !text.ends_with("newshello");) {
    stream->received(wire.receive(1));
    text.append(plain.data(), stream->read(plain));
  }
}

TEST(TopicsOverTls, EventsArriveInOrder) {
  const Broker broker(members_only());
  Subscriber subscriber(as("client", broker.port));
  subscriber.subscribe("news");
  Publisher publisher(as("client", broker.port));
  for (std::size_t i = 0; i < 200; ++i) publisher.publish("news", pattern(i * 300, i));
  publisher.confirm();
  for (std::size_t i = 0; i < 200; ++i) {
    const Event* event = subscriber.receive(20s * test::slowdown());
    ASSERT_TRUE(event != nullptr && event->body == pattern(i * 300, i)) << i;
  }
}

}  // namespace
}  // namespace ladder::client
#endif
