#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "net/clock.hpp"

namespace ladder {

/// Decimal digits and nothing else.
std::optional<std::size_t> parse_number(std::string_view text);
/// A number with an optional unit in any case: K, KB and KiB all mean 1,024, and so on for M and G.
std::optional<std::size_t> parse_size(std::string_view text);
/// A decimal number of seconds from 0.001 to a week, with an optional `s`.
std::optional<Duration> parse_seconds(std::string_view text);

/// The shortest text that parse_size() reads as `bytes`.
std::string format_size(std::size_t bytes);

}  // namespace ladder
