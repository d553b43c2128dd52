#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <string_view>

namespace ladder::fuzz {

/// Ends the run, which makes libFuzzer save the input, unless the property holds.
inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "broken property: %s\n", property);
  std::abort();
}

inline std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Turns `x{500}` into `x` and 500 more, so that a short input can reach a limit of many KiB.
inline std::string stretch(std::string_view input, std::size_t most) {
  std::string text;
  const char* const end = input.data() + input.size();
  for (const char* at = input.data(); at != end && text.size() < most; ++at) {
    std::size_t count = 0;
    const char* const after = *at == '{' ? std::from_chars(at + 1, end, count).ptr : end;
    if (after != end && *after == '}' && !text.empty()) {
      text.append(std::min(count, most - text.size()), text.back());
      at = after;
    } else {
      text += *at;
    }
  }
  return text;
}

/// Chooses where to split a stream. The choices depend on the input alone, so a finding replays.
class Splitter {
 public:
  explicit Splitter(std::string_view input) : random_(std::hash<std::string_view>()(input)) {}

  /// From 1 to `most`, which must not be 0. Each order of magnitude is as likely as the next.
  std::size_t next(std::size_t most) {
    const std::size_t scale = std::size_t{1} << random_() % (std::bit_width(most) + 1);
    return 1 + random_() % std::min(scale, most);
  }

 private:
  std::minstd_rand random_;
};

/// Whether a path, opened from the root, can name only something under it (links aside).
inline bool stays_under_root(std::string_view path) {
  const std::string framed = "/" + std::string(path) + "/";
  return framed.find("//") == std::string::npos && framed.find("/./") == std::string::npos &&
         framed.find("/../") == std::string::npos && framed.find('\0') == std::string::npos;
}

}  // namespace ladder::fuzz
