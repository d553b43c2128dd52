#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "broker/decoder.hpp"
#include "broker/message.hpp"

namespace ladder::broker {

/// Turns one connection's input into messages. Its Session alone calls it.
///
/// A frame takes three steps, so that the caller can refuse it, or wait for room, before it costs
/// any memory: header(), open() and finish().
class Inbox {
 public:
  /// Adds input. It only borrows `bytes`, until keep().
  void lend(std::string_view bytes);
  /// Copies whatever is left of the borrowed input.
  void keep();

  /// The header of the frame under way, once all of it has arrived.
  const std::optional<Header>& header() { return decoder_.read_header(input_); }
  /// Whether the whole payload has arrived, or enough to show that the sender means to send it.
  /// There must be a header(), with a body_bytes().
  bool can_open();
  /// Makes the body's final buffer. can_open() must hold. Throws std::bad_alloc.
  void open(BodyPool& pool);
  bool is_open() const { return decoder_.body_placed(); }
  /// The whole size of the open body, or 0.
  std::size_t open_body_bytes() const { return message_.body.size(); }
  /// Moves input into the open body, and returns the message if that completes it.
  std::optional<Message> finish();

  /// The part of the open body that has yet to arrive. Input received there is not copied.
  std::span<char> unfilled() const { return decoder_.unfilled(); }
  /// Whether it holds any input that has not become a message.
  bool mid_frame() const { return decoder_.mid_frame() || !input_.empty(); }

 private:
  std::string_view input_;  // borrowed, or else the end of kept_
  std::vector<char> kept_;
  FrameDecoder decoder_;
  Message message_;
};

}  // namespace ladder::broker
