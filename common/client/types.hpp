#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

namespace ladder::tls {
class Context;
}

/// Clients and workers for the broker. docs/reference/client.md is the manual.
namespace ladder::client {

/// Why a call or a connection failed. Values below 256 are the protocol's own codes.
enum class Code {
  worker_failed = 1,  ///< The worker's function threw.
  workers_lost = 2,   ///< Three workers were lost while they had this request.
  bad_frame = 3,      ///< One side broke the protocol.
  too_large = 4,      ///< A body is over the limit of the broker, or of whoever receives it.
  timed_out = 5,      ///< The broker's wait for us timed out.
  shutting_down = 6,  ///< The broker is stopping.
  unreachable = 256,  ///< No connection could be made.
  connection_lost,    ///< The connection ended without a goodbye.
  no_reply,           ///< Options::timeout passed.
  tls_failed,         ///< A certificate was refused, or the other side does not speak TLS.
};

/// A failure. what() is a line for the user, made of the code's meaning and the text.
class Error : public std::runtime_error {
 public:
  Error(Code code, std::string text);

  Code code() const { return code_; }
  /// As the broker or the worker sent it, up to `max_error_text` bytes.
  const std::string& text() const { return text_; }

 private:
  Code code_;
  std::string text_;
};

inline constexpr std::size_t max_error_text = 4096;
/// The most calls that one client may have unanswered.
inline constexpr std::size_t max_calls = 65536;

/// Names a call. Each client counts its calls from 0.
using CallId = std::uint64_t;

/// The end of one call.
struct Reply {
  CallId id = 0;
  std::string body;  ///< Empty after an error.
  std::optional<Error> error;
};

/// A worker's job: from a request's body to its reply's. What it throws becomes an error reply.
/// A function that returns its argument, changed or not, causes no copy of a large body.
using Function = std::function<std::string(std::string)>;

/// A bad value makes the constructor that is given it throw std::invalid_argument.
struct Options {
  std::string host = "127.0.0.1";
  std::uint16_t port = 5555;
  /// For making a connection, after any name has been looked up, with its handshake. Up to a year.
  std::chrono::nanoseconds connect_timeout = std::chrono::seconds(5);
  /// For each of a client's calls, from its start to its reply. Up to a year.
  std::chrono::nanoseconds timeout = std::chrono::seconds(30);
  /// The largest body to accept, or for a worker to reply with. A larger one fails its call.
  std::size_t max_message = std::size_t{16} << 20;

  /// How many jobs the broker may give a worker at once; at least 1.
  std::uint16_t window = 1;
  /// Whether a worker keeps trying when its first connection fails. Later it always does.
  bool wait_for_broker = false;
  /// Called on a worker's thread each time that it has connected.
  std::function<void()> on_connect{};
  /// Called on a worker's thread with each failure after which it will try again.
  std::function<void(const Error&)> on_retry{};
  /// Lets a worker hold a reply while it runs its next jobs, so that many leave in one write. Only
  /// for a function that is always quick and cannot crash: a crash would lose the replies held.
  bool batch_replies = false;

  /// From tls::client_context(), to connect with TLS. The broker's certificate must name `host`.
  std::shared_ptr<const tls::Context> tls{};
};

}  // namespace ladder::client
