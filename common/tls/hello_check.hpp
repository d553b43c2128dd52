#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace ladder::tls {

/// The largest handshake message that a server takes: a hello, or a client's certificates.
inline constexpr std::size_t max_handshake_message_bytes = 16 * 1024;

/// Finds the length that each of a client's hellos announces.
///
/// OpenSSL allocates that much as soon as it has read the length, up to 128 KiB, and has no setting
/// for it. A hello is not encrypted, so we can look first. It may be cut into records at any byte,
/// and in TLS 1.3 the server may ask for a second one.
class HelloCheck {
 public:
  /// Takes the next bytes from the client.
  void scan(std::string_view bytes);
  /// Whether a message has announced more than `max_handshake_message_bytes`.
  bool too_large() const { return too_large_; }

 private:
  void scan_messages(std::string_view bytes);

  // Each header is collected until it is whole. Then the bytes that it announces are counted down.
  std::string record_header_;
  std::size_t record_left_ = 0;
  bool is_handshake_record_ = false;
  std::string message_header_;
  std::size_t message_left_ = 0;
  bool too_large_ = false;
};

}  // namespace ladder::tls
