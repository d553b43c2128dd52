#include "http/date.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <ctime>

namespace ladder::http {
namespace {

namespace chrono = std::chrono;

constexpr std::array<std::string_view, 7> day_names = {"Sun", "Mon", "Tue", "Wed",
                                                       "Thu", "Fri", "Sat"};
constexpr std::array<std::string_view, 12> month_names = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                                          "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};

constexpr Date earliest = chrono::sys_days(chrono::year(1) / 1 / 1);
constexpr Date latest = chrono::sys_days(chrono::year(10000) / 1 / 1) - chrono::seconds(1);

// strptime() knows names in the user's language, but also always in English.
std::optional<std::tm> scan(std::string_view text, const char* format) {
  std::array<char, 40> terminated{};
  if (text.size() >= terminated.size()) return std::nullopt;
  text.copy(terminated.data(), text.size());
  std::tm parts{};
  if (::strptime(terminated.data(), format, &parts) != &terminated[text.size()]) return {};
  return parts;
}

// The last year that ends in the same two digits and is at most 50 years ahead.
int widen_year(int year, Date today) {
  const chrono::year_month_day day(chrono::floor<chrono::days>(today));
  const int limit = static_cast<int>(day.year()) + 50;
  return limit - (limit - year % 100) % 100;
}

}  // namespace

// Every reply has a Last-Modified date, and gmtime_r() takes a lock that all threads share.
DateText::DateText(Date date) {
  date = std::clamp(date, earliest, latest);
  const auto midnight = chrono::floor<chrono::days>(date);
  const chrono::year_month_day day(midnight);
  const chrono::hh_mm_ss time(date - midnight);
  fmt::format_to(text_.data(), FMT_COMPILE("{}, {:02} {} {:04} {:02}:{:02}:{:02} GMT"),
                 day_names[chrono::weekday(midnight).c_encoding()],
                 static_cast<unsigned>(day.day()),
                 month_names[static_cast<unsigned>(day.month()) - 1], static_cast<int>(day.year()),
                 time.hours().count(), time.minutes().count(), time.seconds().count());
}

Date current_date() {
  return chrono::floor<chrono::seconds>(chrono::system_clock::now());
}

std::string_view current_date_text() {
  thread_local Date formatted;
  thread_local DateText text(formatted);
  if (const Date now = current_date(); now != formatted) {
    formatted = now;
    text = DateText(now);
  }
  return text.view();
}

std::optional<Date> parse_date(std::string_view text, Date today) {
  auto parts = scan(text, "%a, %d %b %Y %H:%M:%S GMT");
  if (!parts) parts = scan(text, "%a %b %d %H:%M:%S %Y");
  if (!parts) {
    parts = scan(text, "%a, %d-%b-%y %H:%M:%S GMT");
    if (!parts) return std::nullopt;
    parts->tm_year = widen_year(parts->tm_year + 1900, today) - 1900;
  }
  const auto day = chrono::year(parts->tm_year + 1900) / (parts->tm_mon + 1) / parts->tm_mday;
  if (!day.ok()) return std::nullopt;
  return chrono::sys_days(day) + chrono::hours(parts->tm_hour) + chrono::minutes(parts->tm_min) +
         chrono::seconds(parts->tm_sec);
}

}  // namespace ladder::http
