#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// The broker's wire format, which clients share. A frame is `length | kind | payload`, and
/// docs/reference/broker-protocol.md says what each kind means. Nothing here locks.
namespace ladder::broker {

/// A peer may send any byte as a kind, so a `switch` on one needs a default.
enum class Kind : std::uint8_t {
  message = 0,         ///< body
  error = 1,           ///< code, text
  client_hello = 2,    ///< nothing
  tagged_message = 3,  ///< tag, body
  worker_hello = 4,    ///< nothing, or a window
  tagged_error = 5,    ///< tag, code, text
  subscribe = 6,       ///< topic
  unsubscribe = 7,     ///< topic
  event = 8,           ///< topic's length, topic, body
  lagged = 9,          ///< topic's length, topic, count
  goodbye = 10,        ///< code, text
};

/// The cause of an error or a goodbye.
enum class Code : std::uint8_t {
  worker_failed = 1,
  workers_lost = 2,
  bad_frame = 3,
  too_large = 4,
  timed_out = 5,
  shutting_down = 6,
};

/// A few words for the code, such as "timed out".
std::string_view describe(Code code);

/// A client's own name for a request, which comes back on the reply.
using Tag = std::uint32_t;

inline constexpr std::size_t tag_bytes = 4;
inline constexpr std::size_t code_bytes = 1;
inline constexpr std::size_t window_bytes = 2;
inline constexpr std::size_t max_header_bytes = 10;
inline constexpr std::size_t count_bytes = 8;
inline constexpr std::size_t max_topic_name_bytes = 255;
/// The largest body of an event.
inline constexpr std::size_t max_event_bytes = 64 * 1024;
inline constexpr std::size_t max_event_payload_bytes = 1 + max_topic_name_bytes + max_event_bytes;

/// Reads up to eight bytes as one big-endian number.
std::uint64_t read_big_endian(std::string_view bytes);

/// The two parts of the payload of an event or a `lagged`.
struct TopicPayload {
  std::string_view topic;
  std::string_view rest;
};
/// Points into `payload`. There is no result if the topic is empty or cut short.
std::optional<TopicPayload> split_topic(std::string_view payload);
std::string lagged_payload(std::string_view topic, std::uint64_t missed);

/// What comes before a payload.
struct Header {
  Kind kind = Kind::message;
  std::uint64_t length = 0;  ///< Of the payload alone, with its tag and code.

  bool operator==(const Header&) const = default;
};

/// The bytes that start a frame: its header in the shortest form, then any tag, code or window.
/// The body follows from wherever it already is.
class FrameStart {
 public:
  static constexpr std::size_t max_bytes = max_header_bytes + tag_bytes + code_bytes;

  explicit FrameStart(Header header);

  /// Starts a message, tagged or not, whose body has `body_bytes`.
  static FrameStart message(const std::optional<Tag>& tag, std::uint64_t body_bytes);
  /// Starts an error, tagged or not, whose text has `text_bytes`.
  static FrameStart error(std::optional<Tag> tag, Code code, std::uint64_t text_bytes);
  /// Starts a goodbye whose text has `text_bytes`.
  static FrameStart goodbye(Code code, std::uint64_t text_bytes);
  /// Starts an event. Its topic follows, and then its body.
  static FrameStart event(std::size_t topic_bytes, std::uint64_t body_bytes);
  /// A whole frame.
  static FrameStart client_hello();
  /// A whole frame.
  static FrameStart worker_hello(std::uint16_t window);

  /// Points into this object.
  std::string_view bytes() const { return {bytes_.data(), size_}; }

 private:
  void append(std::uint64_t number, std::size_t width);

  std::array<char, max_bytes> bytes_{};
  std::size_t size_ = 0;  // not one byte: a 16-byte object returns in registers, which is slower
};

/// Finds a header in input that may be split at any byte. Any bytes make a header: whether its
/// kind and length are acceptable is for the caller to judge.
class HeaderParser {
 public:
  /// Takes bytes off the front of `input`, up to the end of a header. With no result it has taken
  /// them all. After a result the caller deals with the payload, then calls again.
  std::optional<Header> parse(std::string_view& input);

  /// Whether it holds part of a header.
  bool started() const { return size_ > 0; }

 private:
  std::array<char, max_header_bytes> bytes_{};
  std::uint8_t size_ = 0;
};

}  // namespace ladder::broker
