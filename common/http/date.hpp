#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string_view>

namespace ladder::http {

/// HTTP tells the time in whole seconds of UTC.
using Date = std::chrono::sys_seconds;

/// A date as HTTP writes it: `Sun, 06 Nov 1994 08:49:37 GMT`.
class DateText {
 public:
  /// A date outside the years 1 to 9999 becomes the nearest one inside.
  explicit DateText(Date date);
  std::string_view view() const { return {text_.data(), text_.size()}; }

 private:
  std::array<char, 29> text_;
};

Date current_date();

/// The current date, formatted once a second by each thread. The calling thread owns the text,
/// and its next call may change it.
std::string_view current_date_text();

/// Reads any of HTTP's three date formats. `today` settles the century of a two-digit year.
std::optional<Date> parse_date(std::string_view text, Date today = current_date());

}  // namespace ladder::http
