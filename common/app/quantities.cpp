#include "app/quantities.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>

namespace ladder {
namespace {

constexpr std::string_view units = "KMG";

template <typename Number>
std::optional<Number> parse_whole(std::string_view text) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

}  // namespace

std::optional<std::size_t> parse_number(std::string_view text) {
  return parse_whole<std::size_t>(text);
}

std::optional<std::size_t> parse_size(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional number = parse_number(text.substr(0, digits));
  std::string unit;
  for (const unsigned char letter : text.substr(digits)) {
    if (letter != ' ') unit += static_cast<char>(std::toupper(letter));
  }
  if (!number || unit.empty() || unit == "B") return number;

  const std::size_t power = units.find(unit.front());
  const std::string rest = unit.substr(1);
  if (power == units.npos || !(rest.empty() || rest == "B" || rest == "IB")) return std::nullopt;
  const std::size_t shift = 10 * (power + 1);
  if (*number > SIZE_MAX >> shift) return std::nullopt;
  return *number << shift;
}

std::optional<Duration> parse_seconds(std::string_view text) {
  if (text.ends_with('s') || text.ends_with('S')) text.remove_suffix(1);
  const std::optional seconds = parse_whole<double>(text);
  constexpr double week = 7 * 24 * 3600;
  if (!seconds || !(*seconds >= 0.001 && *seconds <= week)) return std::nullopt;
  return std::chrono::round<Duration>(std::chrono::duration<double>(*seconds));
}

std::string format_size(std::size_t bytes) {
  std::string unit;
  for (const char larger : units) {
    if (bytes == 0 || bytes % 1024 != 0) break;
    bytes /= 1024;
    unit = larger;
  }
  return std::to_string(bytes) + unit;
}

}  // namespace ladder
