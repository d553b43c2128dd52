// What TLS adds. These run only if the server has --tls-cert, and so does every other test then.

#include <csignal>
#include <thread>

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

Peer without_tls(const Server& server) {
  return Peer(server, Buffer::usual, "raw peer", false);
}

// Sends `bytes` as one record, whose pieces take half as long again as --timeout.
void send_record_slowly(Peer& peer, const std::string& bytes) {
  peer.tls().write(bytes);
  const std::string record = std::exchange(peer.tls().unsent, {});
  const std::size_t piece = record.size() / 15 + 1;
  for (std::size_t at = 0; at < record.size(); at += piece) {
    std::this_thread::sleep_for(short_timeout / 10);
    peer.tls().unsent = record.substr(at, piece);
    peer.send("");
  }
}

using Tls = Conformance;
using TlsTimeouts = Conformance;
using TlsShutdown = Conformance;
using HttpTls = Http;
using HttpTlsTimeouts = Http;
using BrokerTlsTimeouts = Broker;

TEST_F(Tls, PlainTextIsToldWhatIsWrong) {
  Peer plain = without_tls(start());
  plain.send("GET / HTTP/1.1\r\nHost: a\r\n\r\n");
  EXPECT_TRUE(contains(plain.receive_through("needs TLS"), "needs TLS"));
  plain.drain();
  expect_service();
}

TEST_F(Tls, AHandshakeMayComeOneByteAtATime) {
  Peer raw = without_tls(start());
  TlsLink link;
  while (!link.is_settled()) {
    for (const char byte : std::exchange(link.unsent, {})) raw.deliver({&byte, 1});
    link.read(raw.receive(1));
  }
  expect_service();
}

TEST_F(Tls, ADamagedRecordGetsAnAlertAndHarmsNoOther) {
  Peer peer(start({{"--log", ""}}));
  peer.tls().write("anything");
  peer.tls().unsent.back() ^= 1;
  try {
    peer.expect_end();
    ADD_FAILURE() << "the connection ended without an alert";
  } catch (const Failure& failure) {
    EXPECT_TRUE(contains(failure.what(), "bad record mac")) << failure.what();
  }
  expect_service();
  wait_until("the log has the cause", [&] { return contains(server().standard_error(), "TLS: "); });
}

TEST_F(Tls, PeersThatLeaveDuringTheHandshakeLeaveNothingOpen) {
  const std::size_t before = start().settled_descriptor_count();
  const std::string hello = TlsLink().unsent;
  for (const std::size_t size : {std::size_t{3}, hello.size() - 1, hello.size()}) {
    Peer closing = without_tls(server());
    Peer resetting = without_tls(server());
    closing.deliver(hello.substr(0, size));
    resetting.deliver(hello.substr(0, size));
    resetting.reset();
    closing.half_close();
    closing.drain();
  }
  server().wait_for_descriptor_count(before);
}

TEST_F(TlsTimeouts, ATrickleDoesNotProlongTheHandshake) {
  Peer raw = without_tls(start({{"--timeout", short_timeout_text}}));
  // A record of 16 KiB that would take far longer than the suite's patience.
  raw.send(std::string("\x16\x03\x01\x40\x00\x01\x00\x3f\xfc", 9));
  auto next_byte = Clock::now();
  wait_until("the server gives up on the handshake", [&] {
    if (Clock::now() >= next_byte) {
      raw.send_if_open("x");
      next_byte += std::chrono::milliseconds(50);
    }
    return raw.has_input();
  });
  EXPECT_TRUE(raw.at_end());
}

TEST_F(TlsTimeouts, AHandshakeThatStopsHalfWayIsEnded) {
  Peer raw = without_tls(start({{"--timeout", short_timeout_text}}));
  raw.send(TlsLink().unsent);
  EXPECT_GT(raw.drain(), 0U);
}

TEST_F(HttpTlsTimeouts, PartOfARecordIsProgress) {
  serve({{"--timeout", short_timeout_text}});
  HttpClient client = connect();
  client.ask(request("/", "Content-Length: 8000\r\n"));
  send_record_slowly(client, pattern(8000));
  EXPECT_EQ(client.get("/").body, home);
}

TEST_F(BrokerTlsTimeouts, PartOfARecordIsProgress) {
  start({{"--timeout", short_timeout_text}});
  BrokerPeer worker = add_worker();
  BrokerPeer client = add_client();
  const std::string body = pattern(8000);
  client.send(frame_head(Kind::message, body.size()));
  send_record_slowly(client, body);
  client.expect_silence();
  worker.expect_message(body);
}

TEST_F(TlsShutdown, DoesNotWaitForAHandshake) {
  Peer raw = without_tls(start());
  raw.deliver(TlsLink().unsent);
  server().ask_to_stop(SIGTERM);
  raw.drain();
  EXPECT_EQ(server().wait(), 0);
}

TEST_F(HttpTls, AWholeReplyEndsWithCloseNotify) {
  serve();
  HttpClient client = connect();
  EXPECT_EQ(client.ask(request("/hello.txt", "Connection: close\r\n")).body, hello);
  client.expect_end();
  EXPECT_TRUE(client.tls().got_close_notify());
}

TEST_F(HttpTls, AReplyThatIsCutShortHasNoCloseNotify) {
  put_huge();
  serve();
  HttpClient client = stalled_download("/huge");
  std::filesystem::resize_file(root() / "huge", 0);
  client.drain();
  EXPECT_FALSE(client.tls().got_close_notify());
}

TEST_F(HttpTls, CloseNotifyWithoutAFinIsAHalfClose) {
  const std::string content = put("large", pattern(overflowing_bytes));
  serve();
  HttpClient client = connect(Buffer::small);
  client.tls().write(request("/large"));
  client.tls().end_output();
  client.send("");
  EXPECT_EQ(client.receive_head().status, 200);
  EXPECT_BYTES(client.receive(content.size()), content);
  client.expect_end();
  EXPECT_TRUE(client.tls().got_close_notify());
}

}  // namespace
}  // namespace ladder::conformance
