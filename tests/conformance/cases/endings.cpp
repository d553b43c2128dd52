// A reply that was begun arrives whole, however the connection ends.
//
// A write returns once the kernel has the bytes. If input meets a socket that the server has
// closed, the kernel answers with a reset and throws away what it has not sent yet.

#include <fmt/format.h>

#include <csignal>
#include <thread>

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

using HttpEndings = Http;
using HttpEndingsAtTimeouts = Http;
using HttpEndingsAtShutdown = Http;
using BrokerEndings = Broker;
using BrokerEndingsAtTimeouts = Broker;
using BrokerEndingsAtShutdown = Broker;

// The server's socket takes this much at once, and that of a slow reader only a small part.
constexpr std::size_t queued_bytes = 160 * kib;

std::vector<std::string> last_requests(const std::string& target) {
  return {request(target, "Connection: close\r\n"), "GET " + target + " HTTP/1.0\r\n\r\n"};
}

// Takes a few KiB at a time, for longer than --timeout and the 2 s of lingering together.
template <typename Peers>
void read_slowly(Peers& peers) {
  for (int step = 0; step < 18; ++step) {
    std::this_thread::sleep_for(short_timeout / 5);
    for (Peer& peer : peers) peer.receive_some();
  }
}

// Gives a server that closes quiet connections at shutdown the time to do so.
void signal_and_pause(Server& server) {
  server.ask_to_stop(SIGTERM);
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  server.settle();
}

TEST_F(HttpEndings, InputDuringTheLastReplyCostsNoByte) {
  const std::string content = put("big", pattern(overflowing_bytes));
  serve();
  for (const std::string& last : last_requests("/big")) {
    HttpClient client = connect(Buffer::small);
    client.send(last);
    client.receive_head();
    server().settle();
    client.send("\r\n");
    // The server writes its last byte while the client is still far behind.
    std::string body = client.receive(content.size() - mib);
    while (body.size() < content.size()) {
      server().settle();
      body += client.receive(32 * kib);
    }
    EXPECT_BYTES(body, content);
    client.expect_end();
  }
}

TEST_F(HttpEndings, InputAfterTheLastWriteCostsNoByte) {
  const std::string content = put("file", pattern(queued_bytes));
  serve();
  for (const std::string& last : last_requests("/file")) {
    HttpClient client = connect(Buffer::small);
    client.deliver(last);
    client.send("\r\n");
    EXPECT_BYTES(client.receive_reply().body, content);
    client.expect_end();
  }
}

// One of these requests exactly fills the server's buffer, so the line end stays in the socket.
// That is where one that comes a few microseconds late is found.
TEST_F(HttpEndings, ALineEndLeftUnreadCostsNoByte) {
  serve();
  for (std::size_t size = kib; size <= 64 * kib; size *= 2) {
    const auto head = [](std::size_t body) {
      return fmt::format("GET / HTTP/1.0\r\nContent-Length: {:05}\r\n\r\n", body);
    };
    const std::size_t body = size - head(0).size();
    server().suspend();
    HttpClient client = connect();
    client.send(head(body) + std::string(body, 'x') + "\r\n");
    server().resume();
    EXPECT_EQ(client.receive_reply().body, home) << "after a request of " << size << " bytes";
  }
}

// No server is excused: the socket takes these replies at once.
TEST_F(HttpEndings, RequestsThatComeWithTheirFinAreAnswered) {
  const std::string content = put("file", pattern(queued_bytes));
  serve().suspend();
  std::array clients{connect(), connect(), connect(), connect()};
  clients[0].send("GET / HTTP/1.0\r\n\r\n");
  clients[1].send(request("/"));
  clients[2].send(request("/") + request("/missing") + request("/hello.txt"));
  clients[3].send(request("/file"));
  for (HttpClient& client : clients) client.half_close();
  server().resume();

  for (int i = 0; i < 3; ++i) EXPECT_EQ(clients[i].receive_reply().body, home);
  EXPECT_EQ(clients[2].receive_reply().status, 404);
  EXPECT_EQ(clients[2].receive_reply().body, hello);
  EXPECT_BYTES(clients[3].receive_reply().body, content);
  for (HttpClient& client : clients) client.expect_end();
}

// They share one test, and so one wait.
TEST_F(HttpEndingsAtTimeouts, ASlowReaderGetsAllOfItsLastReplyButOneThatStopsIsDropped) {
  const std::string content = put("file", pattern(queued_bytes));
  const std::size_t descriptors =
      serve({{"--timeout", short_timeout_text}}).settled_descriptor_count();
  std::vector<HttpClient> slow;
  std::vector<HttpClient> stopped;
  // The connection ends because it is idle, because the client asks, and because of the body.
  for (const char* fields : {"", "Connection: close\r\n", "Transfer-Encoding: chunked\r\n"}) {
    slow.emplace_back(server(), Buffer::tiny).send(request("/file", fields));
    stopped.emplace_back(server(), Buffer::tiny).send(request("/file", fields));
  }
  read_slowly(slow);
  for (HttpClient& client : slow) {
    client.send_if_open("\r\n");
    EXPECT_BYTES(client.receive_reply().body, content);
  }
  slow.clear();
  server().wait_for_descriptor_count(descriptors);
  for (HttpClient& client : stopped) {
    wait_until("the server's kernel drops the reply too", [&] { return !client.far_end(); });
  }
}

TEST_F(HttpEndingsAtShutdown, AReplyThatTheKernelStillHoldsArrivesWhole) {
  const std::string content = put("file", pattern(queued_bytes));
  serve();
  std::array clients{connect(Buffer::small), connect(Buffer::small)};
  clients[0].deliver(request("/file"));
  clients[1].deliver(request("/file", "Connection: close\r\n"));
  signal_and_pause(server());
  for (HttpClient& client : clients) {
    client.send(request("/"));
    EXPECT_BYTES(client.receive_reply().body, content);
  }
}

// No server is excused: no answer here has to wait for another peer.
TEST_F(BrokerEndings, FramesThatComeWithTheirFinCount) {
  start();
  BrokerPeer client = add_client();
  BrokerPeer worker = add_worker();
  client.send(frame(Kind::subscribe, "t") + message("job"));
  client.receive_payload(Kind::subscribe);
  worker.expect_message("job");

  server().suspend();
  const std::string reply = pattern(40 * kib);
  worker.send(message(reply));
  worker.half_close();
  BrokerPeer mistaken = connect();
  mistaken.send(message("no hello"));
  mistaken.half_close();
  server().resume();
  client.expect_message(reply);
  mistaken.expect_goodbye(Code::bad_frame);

  server().suspend();
  const std::string event = big_endian(1, 1) + "t" + "news";
  BrokerPeer publisher = connect();
  publisher.send(frame(Kind::client_hello) + frame(Kind::event, event) +
                 frame(Kind::unsubscribe, "other"));
  publisher.half_close();
  server().resume();
  EXPECT_EQ(publisher.receive_payload(Kind::unsubscribe), "other");
  EXPECT_EQ(client.receive_payload(Kind::event), event);
  publisher.expect_end();
}

TEST_F(BrokerEndingsAtTimeouts, ASlowReaderGetsItsReplyAndItsGoodbyeButOneThatStopsIsDropped) {
  const std::size_t descriptors =
      start({{"--timeout", short_timeout_text}}).settled_descriptor_count();
  const std::string reply = pattern(queued_bytes);
  BrokerPeer worker = add_worker();
  std::vector<BrokerPeer> slow;
  std::vector<BrokerPeer> stopped;
  // The first is a bad frame, and the second stalls.
  for (const std::string& last : {frame(Kind::client_hello), frame_head(Kind::message, 100)}) {
    for (auto* group : {&stopped, &slow}) {
      group->push_back(add_client(Buffer::tiny));
      group->back().send(message("job"));
      worker.expect_message("job");
      worker.deliver(message(reply));
      group->back().send(last);
    }
  }
  read_slowly(slow);
  for (BrokerPeer& client : slow) {
    client.send_if_open("more");
    client.expect_message(reply);
  }
  slow[0].expect_goodbye(Code::bad_frame);
  slow[1].expect_goodbye(Code::timed_out);
  slow.clear();
  worker.close();
  server().wait_for_descriptor_count(descriptors);
}

TEST_F(BrokerEndingsAtShutdown, FramesThatTheKernelStillHoldsArriveWhole) {
  start();
  const std::string reply = pattern(queued_bytes);
  BrokerPeer client = add_client(Buffer::small);
  BrokerPeer worker = add_worker();
  client.send(message("job"));
  worker.expect_message("job");
  worker.deliver(message(reply));
  signal_and_pause(server());
  client.send(message("too late"));
  client.expect_message(reply);
  client.expect_goodbye(Code::shutting_down);
}

}  // namespace
}  // namespace ladder::conformance
