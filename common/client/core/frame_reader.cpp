#include "client/core/frame_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "client/core/connecting.hpp"

namespace ladder::client {
namespace {

using broker::Kind;

bool comes_from_broker(Kind kind) {
  return kind <= Kind::goodbye && kind != Kind::client_hello && kind != Kind::worker_hello;
}

}  // namespace

std::span<char> FrameReader::space() {
  return stream_ != nullptr ? buffer_ : plain_space();
}

void FrameReader::filled(std::size_t bytes) {
  if (stream_ != nullptr) return stream_->received({buffer_.data(), bytes});
  unread_ = {plain_space().data(), bytes};
}

// A short remainder goes through the buffer, so that the same call can fetch the frames behind it.
std::span<char> FrameReader::plain_space() {
  return decoder_.unfilled().size() >= buffer_.size() / 4 ? decoder_.unfilled() : buffer_;
}

bool FrameReader::decode() {
  return (decoder_.body_placed() || start_frame()) && decoder_.read_body(unread_);
}

// Returns whether there is more to decode.
bool FrameReader::decrypt() {
  if (stream_ == nullptr) return false;
  try {
    const std::span<char> plain = plain_space();
    unread_ = {plain.data(), stream_->read(plain)};
    return !unread_.empty();
  } catch (const tls::Failure& failure) {
    throw tls_failed(failure);
  }
}

bool FrameReader::has_frame() {
  while (!frame_is_whole_) {
    frame_is_whole_ = decode();
    if (!frame_is_whole_ && !decrypt()) return false;
  }
  if (frame_.kind == Kind::goodbye) throw Error(frame_.code, frame_.body);
  return true;
}

Frame* FrameReader::next() {
  if (!has_frame()) return nullptr;
  frame_is_whole_ = false;
  return &frame_;
}

Error FrameReader::too_large_error(const Frame& frame, std::string_view what) const {
  return {Code::too_large, fmt::format("a {} of {} bytes is over its receiver's limit of {}", what,
                                       frame.refused, max_message_)};
}

// Reads up to the body, and makes a place for it.
bool FrameReader::start_frame() {
  const std::optional<broker::Header>& header = decoder_.read_header(unread_);
  if (!header) return false;
  const std::optional<std::uint64_t> size = broker::body_bytes(*header);
  if (!comes_from_broker(header->kind) || !size) {
    throw Error(Code::bad_frame, "the peer does not speak the broker's protocol; check the port");
  }
  if (!decoder_.read_fields(unread_)) return false;

  const std::optional<broker::Code> code = decoder_.code();
  frame_.kind = header->kind;
  frame_.tag = decoder_.tag().value_or(0);
  frame_.code = code ? static_cast<Code>(*code) : Code{};
  // A body over the limit is skipped. That fails one call, where a disconnection would fail all.
  frame_.refused = !code && *size > max_message_ ? *size : 0;
  frame_.body.resize(code ? std::min<std::uint64_t>(*size, max_error_text)
                          : *size - frame_.refused);
  decoder_.place_body(frame_.body);
  return true;
}

}  // namespace ladder::client
