#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "broker/decoder.hpp"
#include "client/types.hpp"
#include "tls/stream.hpp"

namespace ladder::client {

/// A message or an error from the broker, or a frame about a topic with its payload as the body.
struct Frame {
  broker::Kind kind{};
  broker::Tag tag = 0;
  Code code{};
  std::string body;           ///< Or an error's text. Whatever buffer is left here is used again.
  std::uint64_t refused = 0;  ///< The size of a body that was over the limit, and so is not here.
};

/// Turns a connection's input into frames. It makes no system call.
class FrameReader {
 public:
  /// With a `stream`, which must outlive it, the input is TLS records.
  explicit FrameReader(std::size_t max_message, tls::Stream* stream = nullptr)
      : max_message_(max_message), stream_(stream) {}

  /// Where to receive into, when there is no whole frame: a large body's final place, or else a
  /// buffer for many small frames. Do not look for a frame while the kernel has it.
  std::span<char> space();
  /// Reports that `bytes` were put into space().
  void filled(std::size_t bytes);

  /// Whether a whole frame has come. Throws Error for a goodbye, and for what no broker would send.
  /// It also goes on with a TLS handshake.
  bool has_frame();
  /// Takes that frame, or returns null. It is good until either function is called again.
  Frame* next();

  /// The error for the body that `frame` lacks. `what` is "request" or "reply".
  Error too_large_error(const Frame& frame, std::string_view what) const;

 private:
  bool decode();
  bool decrypt();
  bool start_frame();
  std::span<char> plain_space();

  std::size_t max_message_;
  tls::Stream* stream_;
  std::array<char, 64 * 1024> buffer_;
  std::string_view unread_;
  broker::FrameDecoder decoder_;
  Frame frame_;
  bool frame_is_whole_ = false;
};

}  // namespace ladder::client
