#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "tls/context.hpp"

namespace ladder::tls {

/// The most plain text in one TLS record.
inline constexpr std::size_t record_bytes = 16 * 1024;
/// The most plain text that is encrypted ahead of the socket.
inline constexpr std::size_t batch_bytes = 4 * record_bytes;

/// The connection cannot go on. what() says why, for the user.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The other side's first byte was not one of TLS.
struct NotTls : Failure {
  NotTls() : Failure("the other side does not speak TLS") {}
};

/// One side of a TLS connection: it turns records into plain text and back, and makes no socket
/// call. One thread uses it at a time.
///
/// It is an interface so that the client library needs OpenSSL only in a program that uses TLS.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Copies bytes from the socket. Call read() until it gives nothing before bringing more.
  virtual void received(std::string_view bytes) = 0;
  /// Goes on with the handshake, and decrypts into `plain`. Returns 0 if no whole record is left.
  /// Throws Failure, after which output() may have an alert that tells the other side why.
  virtual std::size_t read(std::span<char> plain) = 0;

  /// Encrypts the start of `pieces`, up to `batch_bytes`, and returns how much that was. The
  /// Stream must be established, with nothing unsent. Throws Failure.
  virtual std::size_t write(std::span<const iovec> pieces) = 0;
  /// Adds close_notify to the output, once: we will write no more.
  virtual void end_output() = 0;

  /// The next bytes for the socket. They stay where they are until sent() has covered them.
  virtual std::string_view output() = 0;
  virtual void sent(std::size_t bytes) = 0;
  /// How many bytes wait for the socket. Even read() can add some.
  virtual std::size_t unsent() const = 0;

  /// Whether the handshake is over.
  virtual bool established() const = 0;
  /// Whether read() has come to the other side's close_notify.
  virtual bool input_ended() const = 0;
  /// The common name in the other side's certificate, in UTF-8. Empty if it has shown none.
  virtual std::string peer_name() const = 0;
};

class Context {
 public:
  virtual ~Context() = default;
  /// A server's side of a new connection.
  virtual std::unique_ptr<Stream> accept() const = 0;
  /// A client's side. The server's certificate must name `host`.
  virtual std::unique_ptr<Stream> connect(const std::string& host) const = 0;
};

}  // namespace ladder::tls
