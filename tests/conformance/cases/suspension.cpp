// A server that gets no CPU for longer than its timeouts must not blame its peers for that.
// When it runs again, a deadline has passed and the input that came in time is waiting.

#include <fmt/format.h>

#include <thread>

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

using HttpSuspendedTimeouts = Http;
using BrokerSuspendedTimeouts = Broker;

// More than a server reads with one call, and less than a socket holds.
constexpr std::size_t several_reads = 50 * kib;

// The first peer's time runs while the others connect. That is dozens of waits in a row, and on a
// busy machine they add up to more than short_timeout.
Seconds timeout() {
  return 3 * short_timeout;
}

std::string timeout_text() {
  return fmt::format("{}", timeout().count());
}

void outlast_the_timeout() {
  std::this_thread::sleep_for(timeout() + short_timeout * 0.2);
}

// As a reader that has kept up: the server's socket is empty when the server next looks.
void catch_up(Peer& peer) {
  while (peer.receive_some() > 0) continue;
}

// They share one test, and so one wait.
TEST_F(HttpSuspendedTimeouts, WhatAClientDidInTimeCounts) {
  const std::string content = put("big", pattern(overflowing_bytes));
  serve({{"--timeout", timeout_text()}});
  const std::string whole = request("/");
  HttpClient fresh = connect();
  HttpClient silent = connect();
  HttpClient beginning = connect();
  for (HttpClient* client : {&fresh, &silent, &beginning}) client->wait_until_offered();
  HttpClient warm = connect();
  for (int i = 0; i < 5; ++i) warm.get("/");
  HttpClient finishing = connect();
  finishing.send(whole.substr(0, 10));
  HttpClient uploading = connect();
  uploading.ask(request("/", "Content-Length: " + std::to_string(several_reads) + "\r\n"));
  HttpClient downloading = stalled_download("/big");

  server().suspend();
  fresh.send(whole);
  warm.send(whole);
  beginning.send(whole.substr(0, 10));
  finishing.send(whole.substr(10));
  uploading.send(std::string(several_reads, 'x') + whole);
  catch_up(downloading);
  outlast_the_timeout();
  catch_up(downloading);
  server().resume();

  silent.expect_end();
  beginning.send(whole.substr(10));
  for (HttpClient* client : {&fresh, &warm, &beginning, &finishing, &uploading}) {
    EXPECT_EQ(client->receive_reply().body, home);
  }
  EXPECT_BYTES(downloading.receive(content.size()), content);
}

TEST_F(BrokerSuspendedTimeouts, AWorkersPunctualReplyCounts) {
  start({{"--job-timeout", timeout_text()}});
  const std::array replies{std::string("short"), pattern(several_reads)};
  BrokerPeer client = add_client();
  std::array workers{add_worker(), add_worker()};
  BrokerPeer hung = add_worker();
  client.send(repeated(message("job"), 3));
  for (BrokerPeer& worker : workers) worker.expect_message("job");
  hung.expect_message("job");
  server().settle();

  server().suspend();
  for (std::size_t i = 0; i < workers.size(); ++i) workers[i].send(message(replies[i]));
  outlast_the_timeout();
  server().resume();

  hung.expect_goodbye(Code::timed_out);
  for (const std::string& reply : replies) client.expect_message(reply);
}

TEST_F(BrokerSuspendedTimeouts, WhatAClientDidInTimeCounts) {
  start({{"--timeout", timeout_text()}});
  const std::string large = pattern(mib);
  const std::string whole = message("finished");
  BrokerPeer worker = add_worker();
  BrokerPeer finishing = add_client();
  BrokerPeer reading = add_client(Buffer::small);
  reading.send(message("job"));
  worker.expect_message("job");
  worker.send(message(large));
  reading.wait_for_input();
  BrokerPeer greeting = connect();
  BrokerPeer silent = connect();
  finishing.deliver(whole.substr(0, 4));

  server().suspend();
  greeting.send(frame(Kind::client_hello));
  finishing.send(whole.substr(4));
  catch_up(reading);
  outlast_the_timeout();
  catch_up(reading);
  server().resume();

  reading.expect_message(large);
  silent.expect_goodbye(Code::timed_out);
  worker.echo("finished");
  finishing.expect_message("finished");
  for (BrokerPeer* client : {&greeting, &reading}) round_trip(*client, worker, "still here");
}

}  // namespace
}  // namespace ladder::conformance
