#include "http/range.hpp"

#include <algorithm>

#include "http/syntax.hpp"

namespace ladder::http {

Selection select_range(std::string_view value, std::uint64_t size) {
  const Selection whole{Status::ok, 0, size};
  const Selection nothing{Status::range_not_satisfiable};

  if (!is_word(take_until(value, '='), "bytes")) return whole;
  const std::string_view range = take_item(value);
  if (!take_item(value).empty()) return whole;
  const std::size_t dash = range.find('-');
  if (dash == std::string_view::npos) return nothing;

  const auto first = parse_decimal(range.substr(0, dash));
  const auto last = dash + 1 == range.size() ? huge_number : parse_decimal(range.substr(dash + 1));
  if (!last || range == "-") return nothing;

  // A 206 cannot describe no bytes, so a range from the start of an empty file gets a 200.
  if (dash == 0) {  // `-N` is the last N bytes.
    if (*last == 0) return nothing;
    const std::uint64_t length = std::min(*last, size);
    return size == 0 ? whole : Selection{Status::partial_content, size - length, length};
  }
  if (!first || *first > *last) return nothing;
  if (*first >= size) return *first == 0 ? whole : nothing;
  return {Status::partial_content, *first, std::min(*last, size - 1) - *first + 1};
}

}  // namespace ladder::http
