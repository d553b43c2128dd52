#include "tls/hello_check.hpp"

namespace ladder::tls {
namespace {

// RFC 8446, sections 5.1 and 4.
constexpr std::size_t record_header_bytes = 5;   // the type, two of version, and two of length
constexpr std::size_t message_header_bytes = 4;  // the type, and three of length
constexpr char handshake_record = 22;

std::string_view take(std::string_view& bytes, std::size_t most) {
  const std::string_view taken = bytes.substr(0, most);
  bytes.remove_prefix(taken.size());
  return taken;
}

std::size_t big_endian(std::string_view bytes) {
  std::size_t number = 0;
  for (const unsigned char byte : bytes) number = number * 256 + byte;
  return number;
}

}  // namespace

void HelloCheck::scan(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view body = take(bytes, record_left_);
    record_left_ -= body.size();
    if (is_handshake_record_) scan_messages(body);

    record_header_ += take(bytes, record_header_bytes - record_header_.size());
    if (record_header_.size() < record_header_bytes) return;
    is_handshake_record_ = record_header_.front() == handshake_record;
    record_left_ = big_endian(record_header_.substr(3));
    record_header_.clear();
  }
}

void HelloCheck::scan_messages(std::string_view bytes) {
  while (!bytes.empty()) {
    message_left_ -= take(bytes, message_left_).size();

    message_header_ += take(bytes, message_header_bytes - message_header_.size());
    if (message_header_.size() < message_header_bytes) return;
    message_left_ = big_endian(message_header_.substr(1));
    message_header_.clear();
    if (message_left_ > max_handshake_message_bytes) too_large_ = true;
  }
}

}  // namespace ladder::tls
