// Connections that the server ends: after --timeout, and at shutdown.

#include <csignal>
#include <thread>

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

using HttpTimeouts = Http;
using HttpShutdown = Http;

// They share one test, and so one wait.
TEST_F(HttpTimeouts, EveryKindOfStallEndsItsConnection) {
  put_huge();
  const std::size_t descriptors =
      serve({{"--timeout", short_timeout_text}}).settled_descriptor_count();
  const auto start = Clock::now();
  HttpClient silent = connect();
  HttpClient idle = connect();
  idle.get("/");
  HttpClient partial = connect();
  partial.send("GET / HTTP/1.1\r\nHo");
  HttpClient bodiless = connect();
  bodiless.send(request("/", "Content-Length: 10\r\n") + "half");
  HttpClient not_reading = stalled_download("/huge");

  silent.expect_end();
  EXPECT_GE(Clock::now() - start, short_timeout * 0.9) << "the timeout came early";
  idle.expect_end();
  EXPECT_EQ(partial.receive_reply().status, 408);
  partial.expect_end();
  bodiless.drain();
  // No client has closed, and the server must not wait for that for ever.
  server().wait_for_descriptor_count(descriptors);
  wait_until("the server's kernel drops the reply too", [&] { return !not_reading.far_end(); });
  EXPECT_LT(not_reading.drain(), huge_bytes);
}

TEST_F(HttpTimeouts, ProgressKeepsAConnectionButATricklingHeadDoesNot) {
  put_huge();
  serve({{"--timeout", short_timeout_text}});
  HttpClient asking = connect();
  HttpClient reading = connect();
  reading.send(request("/huge"));
  HttpClient trickling = connect();
  trickling.send("GET / HTTP/1.1\r\nX: ");

  const auto start = Clock::now();
  while (!trickling.has_input() || Clock::now() - start < 1.5 * short_timeout) {
    ASSERT_LT(Clock::now() - start, subject.patience) << "each byte renewed the head's timeout";
    if (!trickling.has_input()) trickling.send("x");
    ASSERT_EQ(asking.get("/").body, home);
    // The server hears of progress only when a good part of its send buffer has drained.
    reading.receive(2 * mib);
    std::this_thread::sleep_for(short_timeout / 10);
  }
  EXPECT_EQ(trickling.receive_reply().status, 408);
  // More than can have been in the kernel's buffers, had the server given up.
  for (int i = 0; i < 48; ++i) reading.receive(mib);
}

// It takes too little for the server's socket to have room again within --timeout.
TEST_F(HttpTimeouts, AVerySlowReaderIsMakingProgress) {
  const std::string content = put("big", pattern(overflowing_bytes));
  serve({{"--timeout", short_timeout_text}});
  HttpClient client = connect(Buffer::tiny);
  client.send(request("/big"));
  for (int step = 0; step < 10; ++step) {
    std::this_thread::sleep_for(short_timeout / 5);
    client.receive_some();
  }
  EXPECT_BYTES(client.receive_reply().body, content);
}

TEST_F(HttpShutdown, StopsAcceptingAndFinishesTheReplyUnderWay) {
  const std::string content = put("big", pattern(overflowing_bytes));
  serve();
  HttpClient idle = connect();
  idle.get("/");
  HttpClient busy = stalled_download("/big");
  server().ask_to_stop(SIGTERM);
  idle.expect_end();
  idle.close();
  server().settle();

  std::optional<HttpClient> late;
  try {
    late.emplace(server()).send(request("/"));
  } catch (const std::runtime_error&) {
    late.reset();  // To be refused is as good as to be ignored.
  }
  EXPECT_BYTES(busy.receive(content.size()), content);
  busy.expect_end();
  busy.close();
  if (late) {
    EXPECT_EQ(late->drain(), 0U) << "a connection made after the signal was served";
  }
  EXPECT_EQ(server().wait(), 0);
}

TEST_F(HttpShutdown, DoesNotWaitForEverForAClientThatWillNotRead) {
  put_huge();
  serve({{"--timeout", "600"}});
  const HttpClient stalled = stalled_download("/huge");
  server().ask_to_stop(SIGTERM);
  // The stop signal stays pending, and must not keep the server awake.
  server().settle();
  EXPECT_EQ(server().wait(), 0);
}

// A signal that closely follows the first is part of the same request, so this one is repeated.
TEST_F(HttpShutdown, ASecondSignalEndsTheWait) {
  put_huge();
  serve();
  const HttpClient stalled = stalled_download("/huge");
  server().ask_to_stop(SIGTERM);
  server().settle();
  wait_until("the server exits", [&] {
    server().signal(SIGINT);
    return server().ended();
  });
  expect_exit(server(), 128 + SIGINT);
}

TEST_F(HttpShutdown, IsCleanInTheMiddleOfWork) {
  put_huge();
  serve();
  std::vector<HttpClient> clients;
  for (int i = 0; i < 8; ++i) {
    clients.emplace_back(server()).send(request("/huge"));
    clients.emplace_back(server()).send(repeated(request("/"), 200));
  }
  clients.front().receive(mib);
  server().signal(SIGTERM);
  clients.clear();
  EXPECT_EQ(server().wait(), 0);
}

}  // namespace
}  // namespace ladder::conformance
