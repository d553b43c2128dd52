#pragma once

#include <cstddef>
#include <string>
#include <string_view>

/// `line` without the spaces and the line end around it.
inline std::string_view trimmed(std::string_view line) {
  const std::size_t first = line.find_first_not_of(" \t\r");
  if (first == std::string_view::npos) return {};
  return line.substr(first, line.find_last_not_of(" \t\r") - first + 1);
}

/// `line` with a question mark for each control character but the tab. Those could give orders to
/// another member's terminal, or hide who is speaking.
inline std::string printable(std::string_view line) {
  std::string text;
  for (const unsigned char byte : line) {
    const bool is_control = (byte < ' ' && byte != '\t') || byte == 0x7f;
    // In UTF-8, the control characters from U+0080 to U+009F take two bytes.
    const bool ends_control = byte >= 0x80 && byte <= 0x9f && text.ends_with('\xc2');
    if (ends_control) text.pop_back();
    text += is_control || ends_control ? '?' : static_cast<char>(byte);
  }
  return text;
}
