#pragma once

#include <cstddef>
#include <string_view>

#include "http/request.hpp"
#include "http/status.hpp"

namespace ladder::http {

inline constexpr std::size_t max_target_bytes = 8 * 1024;
/// Counts the request line, the fields and the blank line, with their line ends.
inline constexpr std::size_t max_head_bytes = 32 * 1024;

struct ParsedHead {
  enum class Verdict { good, bad, incomplete };

  Verdict verdict = Verdict::incomplete;
  Request request;       ///< Unless the head is good, only `line` and `method` can be relied on.
  std::size_t size = 0;  ///< How much of the input a good head takes up.
  Refusal refusal;       ///< What is wrong with a bad head.
};

/// Finds and checks one request head after another. The result does not depend on how the input
/// was split, and the time is linear in its length. One thread at a time may use it.
class HeadParser {
 public:
  /// `input` starts at the head's first byte. After `incomplete`, call again with the same bytes
  /// and more. They may have moved, since the parser keeps only offsets.
  ParsedHead parse(std::string_view input);

  /// Whether it has seen part of a head.
  bool started() const { return scanned_ > 0; }

 private:
  std::size_t find_end(std::string_view input) const;

  std::size_t scanned_ = 0;
  bool line_checked_ = false;
};

/// Fills in `line` and `method`, unchecked, from as much of a head as there is.
Request unchecked_request(std::string_view input);

}  // namespace ladder::http
