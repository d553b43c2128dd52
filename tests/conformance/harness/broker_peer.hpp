#pragma once

#include <cstdint>
#include <string>

#include "harness/peer.hpp"

// The suite's own frame codec, written from the protocol's description. Sharing the broker's
// would let a mistake in it pass unseen.
namespace ladder::conformance {

enum class Kind : std::uint8_t {
  message = 0,
  error = 1,
  client_hello = 2,
  tagged_message = 3,
  worker_hello = 4,
  tagged_error = 5,
  subscribe = 6,
  unsubscribe = 7,
  event = 8,
  lagged = 9,
  goodbye = 10,
};

enum class Code : std::uint8_t {
  worker_failed = 1,
  workers_lost = 2,
  bad_frame = 3,
  too_large = 4,
  timed_out = 5,
  shutting_down = 6,
};

struct Frame {
  Kind kind;
  std::string payload;
};

std::string big_endian(std::uint64_t value, std::size_t bytes);
/// The length, in its shortest form, and the kind.
std::string frame_head(Kind kind, std::uint64_t length);
std::string frame(Kind kind, const std::string& payload = "");
std::string message(const std::string& body);
std::string tagged(std::uint32_t tag, const std::string& body);
/// A worker's report that its job failed.
std::string failure(const std::string& text);

/// How far a client got before the broker stopped reading.
struct Flood {
  std::size_t requests = 0;  ///< Those begun. The body of number `i` is `pattern(size, i)`.
  std::string unsent;        ///< The rest of the last one.
};

/// A Peer that reads frames, and throws a Failure at one that it does not expect.
class BrokerPeer : public Peer {
 public:
  using Peer::Peer;

  Frame receive_frame();
  /// The payload of the next frame, which must be of this kind.
  std::string receive_payload(Kind kind);

  void expect_message(const std::string& body);
  void expect_tagged(std::uint32_t tag, const std::string& body);
  /// These two return the error's text.
  std::string expect_error(Code code);
  std::string expect_tagged_error(std::uint32_t tag, Code code);
  /// Also waits for the end of the connection.
  void expect_goodbye(Code code);

  /// As a client: sends requests of `size` bytes until the broker stops reading.
  Flood flood(std::size_t size);
  /// As a worker: takes a job, which must be `body`, and replies with the same.
  void echo(const std::string& body);

 private:
  std::string expect_start(Kind kind, const std::string& start);
  void expect_whole(Kind kind, const std::string& payload);
};

/// These return once the broker has taken in the hello. A `window` of 0 leaves it unsaid.
BrokerPeer new_client(const Server& server, Buffer buffer = Buffer::usual);
BrokerPeer new_worker(const Server& server, unsigned window = 0, Buffer buffer = Buffer::usual);

/// Takes `body` from the client to the worker and back.
void round_trip(BrokerPeer& client, BrokerPeer& worker, const std::string& body);

}  // namespace ladder::conformance
