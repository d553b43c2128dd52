// The input is four lines: a target, the value of a Range field, a number and a date. The number is
// both a file's size and a time.

#include <ctime>

#include "http/date.hpp"
#include "http/range.hpp"
#include "http/syntax.hpp"
#include "http/target.hpp"
#include "support.hpp"

namespace ladder::fuzz {
namespace {

using http::Date;
using http::Status;

void check_target(std::string_view text) {
  http::Target target;
  if (target.parse(text)) return;
  const std::string_view path = target.path();
  require(stays_under_root(path), "a path never leaves the root");
  require(std::string_view(path.data()) == path, "a NUL follows a path");
  if (target.names_folder()) return;

  fmt::memory_buffer buffer;
  target.write_folder_location(fmt::appender(buffer));
  const std::string_view location(buffer.data(), buffer.size());
  require(location.starts_with('/') && location[1] != '/', "a redirect stays on this server");
  require(std::all_of(location.begin(), location.end(),
                      [](char c) { return c > ' ' && c < 127 && c != '\\'; }),
          "a redirect has only plain characters");
  http::Target followed;
  require(!followed.parse(location) && followed.path() == std::string(path) + "/index.html",
          "a redirect leads to the folder's index");
}

void check_range(std::string_view value, std::uint64_t size) {
  const auto [status, offset, length] = http::select_range(value, size);
  if (status == Status::range_not_satisfiable) return;
  if (status == Status::ok) return require(offset == 0 && length == size, "a 200 is all the file");
  require(status == Status::partial_content, "a range gets 200, 206 or 416");
  require(length > 0 && offset < size && length <= size - offset, "a range lies inside the file");
  const auto again =
      http::select_range(fmt::format("bytes={}-{}", offset, offset + length - 1), size);
  require(again.offset == offset && again.length == length, "a range, asked for again, is itself");
}

constexpr Date today = std::chrono::sys_days(std::chrono::year(2025) / 1 / 1);

void check_date(Date date) {
  const http::DateText text(date);
  const std::optional<Date> read = http::parse_date(text.view(), today);
  require(read.has_value(), "every date that is written can be read");

  const std::time_t seconds = date.time_since_epoch().count();
  std::tm parts{};
  if (::gmtime_r(&seconds, &parts) == nullptr) return;
  if (parts.tm_year < 1 - 1900 || parts.tm_year > 9999 - 1900) return;
  require(read == date, "a date of the years 1 to 9999 survives the round trip");
  std::array<char, 16> start{};
  std::strftime(start.data(), start.size(), "%a, %d %b", &parts);
  require(text.view().starts_with(start.data()), "the C library names the same day");
}

void check_fields(std::string_view input) {
  check_target(stretch(http::take_until(input, '\n'), http::max_target_bytes));
  const std::string_view range = http::take_until(input, '\n');
  const std::string_view digits = http::take_until(input, '\n');
  std::int64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  check_range(range, std::max<std::int64_t>(number, 0));
  check_date(Date(std::chrono::seconds(number)));
  if (const auto date = http::parse_date(http::take_until(input, '\n'), today)) check_date(*date);
}

}  // namespace
}  // namespace ladder::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ladder::fuzz::check_fields(ladder::fuzz::as_text(data, size));
  return 0;
}
