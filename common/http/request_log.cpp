#include "http/request_log.hpp"

#include <fmt/format.h>
#include <limits.h>

#include <array>

#include "http/date.hpp"
#include "net/log.hpp"

namespace ladder::http {
namespace {

// Even if each byte is escaped, the line fits in PIPE_BUF, and so reaches a pipe in one piece.
constexpr std::size_t max_logged_bytes = 960;

// Anything else could forge a line, end the quotation, or give orders to a terminal.
bool is_inert(char c) {
  return c >= ' ' && c <= '~' && c != '"' && c != '\\';
}

// A client chooses how often this runs, and a call of fmt for each byte costs several times more.
std::array<char, 4> escaped(unsigned char byte) {
  constexpr const char* digits = "0123456789ABCDEF";
  return {'\\', 'x', digits[byte / 16], digits[byte % 16]};
}

}  // namespace

void log_request(std::string_view request_line, Status status, std::uint64_t body_bytes,
                 const std::optional<Address>& client) {
  fmt::basic_memory_buffer<char, PIPE_BUF> line;
  const fmt::appender out(line);
  fmt::format_to(out, "[{}] \"", current_date_text());
  for (const char c : request_line.substr(0, max_logged_bytes)) {
    if (is_inert(c)) {
      line.push_back(c);
    } else {
      line.append(escaped(c));
    }
  }
  fmt::format_to(out, "{}\" {} {}", request_line.size() > max_logged_bytes ? "..." : "",
                 static_cast<int>(status), body_bytes);
  if (client) fmt::format_to(out, " {}", client->to_string());
  line.push_back('\n');
  write_log({line.data(), line.size()});
}

}  // namespace ladder::http
