#include "broker/decoder.hpp"

#include <algorithm>

namespace ladder::broker {
namespace {

// Takes up to `most` bytes off the front of `input`.
std::string_view take(std::string_view& input, std::uint64_t most) {
  const std::string_view taken = input.substr(0, std::min<std::uint64_t>(most, input.size()));
  input.remove_prefix(taken.size());
  return taken;
}

}  // namespace

const std::optional<Header>& FrameDecoder::read_header(std::string_view& input) {
  if (header_) return header_;
  to_skip_ -= take(input, to_skip_).size();
  if (const std::optional<Header> parsed = parser_.parse(input)) {
    // Copied field by field. One wide load of what parse() has just stored would stall the CPU.
    header_ = Header{parsed->kind, parsed->length};
  }
  return header_;
}

bool FrameDecoder::read_fields(std::string_view& input) {
  const std::size_t size = field_bytes(header_.value().kind);
  const std::string_view bytes = take(input, size - field_bytes_read_);
  fields_ = fields_ << (8 * bytes.size()) | read_big_endian(bytes);
  field_bytes_read_ += bytes.size();
  return field_bytes_read_ == size;
}

void FrameDecoder::place_body(std::span<char> place) {
  unfilled_ = place;
  to_skip_ = body_bytes(header_.value()).value() - place.size();
  body_placed_ = true;
}

bool FrameDecoder::read_body(std::string_view& input) {
  const std::string_view bytes = take(input, unfilled_.size());
  if (bytes.data() != unfilled_.data()) bytes.copy(unfilled_.data(), bytes.size());
  unfilled_ = unfilled_.subspan(bytes.size());
  if (!unfilled_.empty()) return false;

  header_.reset();
  fields_ = 0;
  field_bytes_read_ = 0;
  body_placed_ = false;
  return true;
}

}  // namespace ladder::broker
