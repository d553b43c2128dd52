#include "broker/frame.hpp"

namespace ladder::broker {
namespace {

// A first byte below these is the length itself.
constexpr std::uint8_t two_bytes_follow = 254;
constexpr std::uint8_t eight_bytes_follow = 255;

std::size_t header_bytes(char first) {
  if (static_cast<std::uint8_t>(first) == eight_bytes_follow) return 1 + 8 + 1;
  if (static_cast<std::uint8_t>(first) == two_bytes_follow) return 1 + 2 + 1;
  return 1 + 1;
}

Header decode(std::string_view header) {
  const auto kind = static_cast<Kind>(header.back());
  header.remove_suffix(1);
  if (header.size() > 1) header.remove_prefix(1);
  return {kind, read_big_endian(header)};
}

}  // namespace

std::string_view describe(Code code) {
  switch (code) {
    case Code::worker_failed:
      return "the worker reported failure";
    case Code::workers_lost:
      return "workers lost";
    case Code::bad_frame:
      return "bad frame";
    case Code::too_large:
      return "too large";
    case Code::timed_out:
      return "timed out";
    case Code::shutting_down:
      return "shutting down";
  }
  return "unknown code";
}

std::uint64_t read_big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<std::uint8_t>(byte);
  return number;
}

std::optional<TopicPayload> split_topic(std::string_view payload) {
  const std::size_t size = read_big_endian(payload.substr(0, 1));
  if (size == 0 || size >= payload.size()) return std::nullopt;
  return TopicPayload{payload.substr(1, size), payload.substr(1 + size)};
}

std::string lagged_payload(std::string_view topic, std::uint64_t missed) {
  std::string payload(1, static_cast<char>(topic.size()));
  payload += topic;
  for (std::size_t byte = count_bytes; byte-- > 0;)
    payload += static_cast<char>(missed >> (8 * byte));
  return payload;
}

FrameStart::FrameStart(Header header) {
  if (header.length < two_bytes_follow) {
    append(header.length, 1);
  } else if (header.length <= UINT16_MAX) {
    append(two_bytes_follow, 1);
    append(header.length, 2);
  } else {
    append(eight_bytes_follow, 1);
    append(header.length, 8);
  }
  append(static_cast<std::uint8_t>(header.kind), 1);
}

FrameStart FrameStart::message(const std::optional<Tag>& tag, std::uint64_t body_bytes) {
  FrameStart start(tag ? Header{Kind::tagged_message, tag_bytes + body_bytes}
                       : Header{Kind::message, body_bytes});
  if (tag) start.append(*tag, tag_bytes);
  return start;
}

FrameStart FrameStart::error(std::optional<Tag> tag, Code code, std::uint64_t text_bytes) {
  FrameStart start(tag ? Header{Kind::tagged_error, tag_bytes + code_bytes + text_bytes}
                       : Header{Kind::error, code_bytes + text_bytes});
  if (tag) start.append(*tag, tag_bytes);
  start.append(static_cast<std::uint8_t>(code), code_bytes);
  return start;
}

FrameStart FrameStart::goodbye(Code code, std::uint64_t text_bytes) {
  FrameStart start({Kind::goodbye, code_bytes + text_bytes});
  start.append(static_cast<std::uint8_t>(code), code_bytes);
  return start;
}

FrameStart FrameStart::event(std::size_t topic_bytes, std::uint64_t body_bytes) {
  FrameStart start({Kind::event, 1 + topic_bytes + body_bytes});
  start.append(topic_bytes, 1);
  return start;
}

FrameStart FrameStart::client_hello() {
  return FrameStart({Kind::client_hello, 0});
}

FrameStart FrameStart::worker_hello(std::uint16_t window) {
  FrameStart start({Kind::worker_hello, window_bytes});
  start.append(window, window_bytes);
  return start;
}

void FrameStart::append(std::uint64_t number, std::size_t width) {
  char* next = bytes_.data() + size_;
  size_ += width;
  while (width-- > 0) *next++ = static_cast<char>(number >> (8 * width));
}

std::optional<Header> HeaderParser::parse(std::string_view& input) {
  while (!input.empty()) {
    bytes_[size_++] = input.front();
    input.remove_prefix(1);
    if (size_ == header_bytes(bytes_[0])) {
      const std::string_view header(bytes_.data(), size_);
      size_ = 0;
      return decode(header);
    }
  }
  return std::nullopt;
}

}  // namespace ladder::broker
