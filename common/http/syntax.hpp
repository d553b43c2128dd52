#pragma once

/// \file
/// The small pieces of HTTP's grammar. It is defined on ASCII, so <cctype>, which follows the
/// locale, will not do. A `take_` function removes what it returns from the front of its argument.

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

namespace ladder::http {

/// The ASCII letters and digits, and some punctuation.
class Alphabet {
 public:
  constexpr explicit Alphabet(std::string_view punctuation) {
    for (int c = '0'; c <= '9'; ++c) members_[c] = true;
    for (int c = 'A'; c <= 'Z'; ++c) members_[c] = true;
    for (int c = 'a'; c <= 'z'; ++c) members_[c] = true;
    for (const char c : punctuation) members_[static_cast<unsigned char>(c)] = true;
  }

  bool has(char c) const { return members_[static_cast<unsigned char>(c)]; }
  /// Whether `text` is one or more of its characters.
  bool spells(std::string_view text) const {
    return !text.empty() && std::all_of(text.begin(), text.end(), [&](char c) { return has(c); });
  }

 private:
  std::array<bool, 256> members_{};
};

/// What methods and field names are made of.
inline constexpr Alphabet token_alphabet("!#$%&'*+-.^_`|~");
/// What a host and its port are made of. It has no `@`, so no room for a user name.
inline constexpr Alphabet host_alphabet("-._~!$&'()*+,;=%:[]");

inline bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

inline bool is_blank(char c) {
  return c == ' ' || c == '\t';
}

inline bool is_control(char c) {
  return static_cast<unsigned char>(c) < ' ' || c == '\x7f';
}

/// Whether `text`, in any letter case, is `lower_case`.
inline bool is_word(std::string_view text, std::string_view lower_case) {
  return std::equal(text.begin(), text.end(), lower_case.begin(), lower_case.end(),
                    [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a - 'A' + 'a' : a) == b; });
}

inline std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// Takes the text before `separator`, or all of it if there is none. Drops the separator.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

/// Takes a line, and drops its LF or CR LF.
inline std::string_view take_line(std::string_view& text) {
  std::string_view line = take_until(text, '\n');
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

/// Takes the next item of a comma-separated list. It is empty only at the end of the list.
inline std::string_view take_item(std::string_view& list) {
  std::string_view item;
  while (item.empty() && !list.empty()) item = trim(take_until(list, ','));
  return item;
}

/// What parse_decimal() makes of a number that does not fit. No file is this large.
inline constexpr std::uint64_t huge_number = std::numeric_limits<std::uint64_t>::max();

/// The value of one or more digits, with no sign or space.
inline std::optional<std::uint64_t> parse_decimal(std::string_view text) {
  if (text.empty()) return std::nullopt;
  std::uint64_t value = huge_number;  // from_chars leaves it alone on overflow.
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end) return std::nullopt;
  return value;
}

}  // namespace ladder::http
