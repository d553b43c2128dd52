#include "harness/broker_peer.hpp"

#include <fmt/format.h>

namespace ladder::conformance {
namespace {

std::uint64_t number_in(const std::string& bytes) {
  std::uint64_t value = 0;
  for (const unsigned char byte : bytes) value = value << 8 | byte;
  return value;
}

std::string code_byte(Code code) {
  return big_endian(static_cast<std::uint8_t>(code), 1);
}

}  // namespace

std::string big_endian(std::uint64_t value, std::size_t bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

std::string frame_head(Kind kind, std::uint64_t length) {
  const char kind_byte = static_cast<char>(kind);
  if (length <= 253) return big_endian(length, 1) + kind_byte;
  if (length <= 65'535) return '\xfe' + big_endian(length, 2) + kind_byte;
  return '\xff' + big_endian(length, 8) + kind_byte;
}

std::string frame(Kind kind, const std::string& payload) {
  return frame_head(kind, payload.size()) + payload;
}

std::string message(const std::string& body) {
  return frame(Kind::message, body);
}

std::string tagged(std::uint32_t tag, const std::string& body) {
  return frame(Kind::tagged_message, big_endian(tag, 4) + body);
}

std::string failure(const std::string& text) {
  return frame(Kind::error, code_byte(Code::worker_failed) + text);
}

Frame BrokerPeer::receive_frame() {
  std::string head = receive(1);
  std::uint64_t length = number_in(head);
  if (length >= 254) {
    head += receive(length == 254 ? 2 : 8);
    length = number_in(head.substr(1));
  }
  head += receive(1);
  const auto kind = static_cast<Kind>(head.back());
  if (head != frame_head(kind, length)) {
    fail("got a length that is not in its shortest form: " + printable(head));
  }
  return {kind, receive(length)};
}

std::string BrokerPeer::receive_payload(Kind kind) {
  Frame got = receive_frame();
  if (got.kind != kind) {
    fail(fmt::format("expected a frame of kind {}, but got kind {} with {}", static_cast<int>(kind),
                     static_cast<int>(got.kind), printable(got.payload)));
  }
  return std::move(got.payload);
}

void BrokerPeer::expect_message(const std::string& body) {
  expect_whole(Kind::message, body);
}

void BrokerPeer::expect_tagged(std::uint32_t tag, const std::string& body) {
  expect_whole(Kind::tagged_message, big_endian(tag, 4) + body);
}

std::string BrokerPeer::expect_error(Code code) {
  return expect_start(Kind::error, code_byte(code));
}

std::string BrokerPeer::expect_tagged_error(std::uint32_t tag, Code code) {
  return expect_start(Kind::tagged_error, big_endian(tag, 4) + code_byte(code));
}

void BrokerPeer::expect_goodbye(Code code) {
  expect_start(Kind::goodbye, code_byte(code));
  expect_end();
}

Flood BrokerPeer::flood(std::size_t size) {
  Flood flood;
  while (flood.unsent.empty()) {
    if (flood.requests * size > 128 * mib) fail("has sent 128 MiB, and the broker still reads");
    const std::string bytes = message(pattern(size, flood.requests++));
    flood.unsent = bytes.substr(offer(bytes));
  }
  return flood;
}

void BrokerPeer::echo(const std::string& body) {
  expect_message(body);
  send(message(body));
}

std::string BrokerPeer::expect_start(Kind kind, const std::string& start) {
  const std::string payload = receive_payload(kind);
  if (!payload.starts_with(start)) {
    fail("expected a payload that starts " + printable(start) + ", but got " + printable(payload));
  }
  return payload.substr(start.size());
}

void BrokerPeer::expect_whole(Kind kind, const std::string& payload) {
  const std::string got = receive_payload(kind);
  if (got != payload) fail("got the wrong payload: " + difference(got, payload));
}

BrokerPeer new_client(const Server& server, Buffer buffer) {
  BrokerPeer client(server, buffer);
  client.deliver(frame(Kind::client_hello));
  return client;
}

BrokerPeer new_worker(const Server& server, unsigned window, Buffer buffer) {
  BrokerPeer worker(server, buffer, "worker");
  worker.deliver(frame(Kind::worker_hello, window == 0 ? "" : big_endian(window, 2)));
  return worker;
}

void round_trip(BrokerPeer& client, BrokerPeer& worker, const std::string& body) {
  client.send(message(body));
  worker.echo(body);
  client.expect_message(body);
}

}  // namespace ladder::conformance
