#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "settings.hpp"

namespace ladder::load {

enum class Verdict { incomplete, right, refused };

/// Compares one reply with the right one, piece by piece as it arrives.
class ReplyChecker {
 public:
  /// Removes this reply's bytes from the front of `input`. Throws std::runtime_error at the first
  /// wrong one. With HTTP, `expected` is the body.
  Verdict take(std::string_view& input, std::string_view expected, const Settings& settings);

 private:
  void take_head(std::string_view& input, std::size_t body_bytes, bool needs_length);
  bool continues(std::string_view whole, std::string_view input) const;

  std::string head_;
  bool has_head_ = false;
  std::size_t matched_ = 0;
  bool may_be_right_ = true;
  bool may_be_refusal_ = true;
};

/// The start of some bytes, in quotes and with escapes, for a message.
std::string shown(std::string_view bytes);

}  // namespace ladder::load
