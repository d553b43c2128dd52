#pragma once

#include <cctype>
#include <charconv>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "typed_line.hpp"

using Words = std::vector<std::string>;

inline constexpr std::size_t max_command_bytes = 64 * 1024;
inline constexpr std::size_t max_words = 256;

// Takes a line off the front of `input`. Returns false if it has not all arrived.
inline bool take_line(std::string_view& input, std::string_view& line) {
  const std::size_t end = input.find('\n');
  if (end == std::string_view::npos) return false;
  line = input.substr(0, end > 0 && input[end - 1] == '\r' ? end - 1 : end);
  input.remove_prefix(end + 1);
  return true;
}

// Reads a line such as "*2" or "$5".
inline std::size_t number_in(std::string_view line, char mark, std::size_t most) {
  std::size_t number = 0;
  if (!line.starts_with(mark)) throw std::invalid_argument("expected a length");
  const auto [end, error] = std::from_chars(line.data() + 1, line.data() + line.size(), number);
  if (error != std::errc() || end != line.data() + line.size() || number > most) {
    throw std::invalid_argument("a length is not a number, or is too large");
  }
  return number;
}

// Takes a command off the front of `input`. Returns false if it has not all arrived.
inline bool take_command(std::string_view& input, Words& words) {
  std::string_view line;
  if (!take_line(input, line)) return false;
  if (!line.starts_with('*')) {
    words = split_typed_line(line);
    return true;
  }
  for (std::size_t left = number_in(line, '*', max_words); left > 0; --left) {
    if (!take_line(input, line)) return false;
    const std::size_t size = number_in(line, '$', max_command_bytes);
    if (input.size() < size + 2) return false;
    if (input.substr(size, 2) != "\r\n") throw std::invalid_argument("a length is wrong");
    words.emplace_back(input.substr(0, size));
    input.remove_prefix(size + 2);
  }
  return true;
}

// A command's name in capitals. It goes into errors and the log, so it is short and printable.
inline std::string name_of(const Words& words) {
  std::string name;
  for (const unsigned char letter : words.front().substr(0, 32)) {
    name += std::isprint(letter) != 0 ? static_cast<char>(std::toupper(letter)) : '?';
  }
  return name;
}
