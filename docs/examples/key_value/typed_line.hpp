#pragma once

#include <cctype>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

inline bool starts_with_space(std::string_view text) {
  return !text.empty() && std::isspace(static_cast<unsigned char>(text.front())) != 0;
}

inline bool is_hex_digit(unsigned char letter) {
  return std::isxdigit(letter) != 0;
}

inline char take_letter(std::string_view& line) {
  if (line.empty()) throw std::invalid_argument("unbalanced quotes in request");
  const char letter = line.front();
  line.remove_prefix(1);
  return letter;
}

// Takes what follows a backslash between double quotes, and returns the byte that it stands for.
inline char take_escape(std::string_view& line) {
  const char letter = take_letter(line);
  if (letter == 'x' && line.size() >= 2 && is_hex_digit(line[0]) && is_hex_digit(line[1])) {
    const std::string digits{take_letter(line), take_letter(line)};
    return static_cast<char>(std::stoi(digits, nullptr, 16));
  }
  const std::size_t known = std::string_view("nrtba").find(letter);
  return known == std::string_view::npos ? letter : "\n\r\t\b\a"[known];
}

// Takes what follows an opening `quote`, up to and with the closing one, which must end the word.
inline std::string take_quoted(std::string_view& line, char quote) {
  std::string text;
  for (char letter = take_letter(line); letter != quote; letter = take_letter(line)) {
    if (letter == '\\' && quote == '"') {
      text += take_escape(line);
    } else if (letter == '\\' && line.starts_with('\'')) {
      text += take_letter(line);
    } else {
      text += letter;
    }
  }
  if (!line.empty() && !starts_with_space(line)) {
    throw std::invalid_argument("a closing quote must be followed by a space");
  }
  return text;
}

// Splits a command as a person types it, by Redis's rules for quotes.
inline std::vector<std::string> split_typed_line(std::string_view line) {
  std::vector<std::string> words;
  for (;;) {
    while (starts_with_space(line)) line.remove_prefix(1);
    if (line.empty()) return words;
    std::string& word = words.emplace_back();
    while (!line.empty() && !starts_with_space(line)) {
      const char letter = take_letter(line);
      if (letter == '"' || letter == '\'') {
        word += take_quoted(line, letter);
      } else {
        word += letter;
      }
    }
  }
}
