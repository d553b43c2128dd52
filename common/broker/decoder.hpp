#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "broker/frame.hpp"

namespace ladder::broker {

inline bool has_tag(Kind kind) {
  return kind == Kind::tagged_message || kind == Kind::tagged_error;
}

inline bool has_code(Kind kind) {
  return kind == Kind::error || kind == Kind::tagged_error || kind == Kind::goodbye;
}

/// The size of the tag and the code, which lie between a header and its body.
inline std::size_t field_bytes(Kind kind) {
  return (has_tag(kind) ? tag_bytes : 0) + (has_code(kind) ? code_bytes : 0);
}

/// The length of a frame's body. There is none if the payload is too short for its fields.
inline std::optional<std::uint64_t> body_bytes(const Header& header) {
  if (header.length < field_bytes(header.kind)) return std::nullopt;
  return header.length - field_bytes(header.kind);
}

/// Finds frames in input that may be split at any byte, for the broker and for its clients. It owns
/// no buffer: the caller says where each body goes.
///
/// A frame takes four steps: read_header(), read_fields(), place_body() and read_body(). Each
/// `read_` takes bytes off the front of `input`, and must be called again with more if it fails.
/// The first two may also be called again after they succeed, and then take nothing.
class FrameDecoder {
 public:
  /// Any bytes make a header. The caller checks its kind, and that it has a body_bytes().
  const std::optional<Header>& read_header(std::string_view& input);

  /// Returns whether tag() and code() are known. They stay so until the frame ends.
  bool read_fields(std::string_view& input);
  std::optional<Tag> tag() const {
    const Kind kind = header_.value().kind;
    if (!has_tag(kind)) return std::nullopt;
    return static_cast<Tag>(has_code(kind) ? fields_ >> 8 : fields_);
  }
  std::optional<Code> code() const {
    if (!has_code(header_.value().kind)) return std::nullopt;
    return static_cast<Code>(fields_ & 0xff);
  }

  /// Says where the body goes. If `place` is shorter than the body, the rest will be skipped.
  void place_body(std::span<char> place);
  bool body_placed() const { return body_placed_; }
  /// Returns true once the place is full, which ends the frame.
  bool read_body(std::string_view& input);
  /// The part of the place that is still empty. Input that was received there is not copied.
  std::span<char> unfilled() const { return unfilled_; }

  /// Whether it has read part of a frame.
  bool mid_frame() const { return header_ || parser_.started(); }

 private:
  HeaderParser parser_;
  std::uint8_t field_bytes_read_ = 0;
  bool body_placed_ = false;
  std::optional<Header> header_;
  std::uint64_t fields_ = 0;  // as one big-endian number
  std::span<char> unfilled_;
  std::uint64_t to_skip_ = 0;
};

}  // namespace ladder::broker
