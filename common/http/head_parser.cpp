#include "http/head_parser.hpp"

#include <algorithm>
#include <optional>

#include "http/syntax.hpp"

namespace ladder::http {
namespace {

using Fault = std::optional<Refusal>;
constexpr std::size_t npos = std::string_view::npos;

// The longest target, with room for a method and a version.
constexpr std::size_t max_line_bytes = max_target_bytes + 256;

Refusal malformed(std::string_view reason) {
  return {Status::bad_request, reason};
}

Fault parse_version(std::string_view version, Request& request) {
  if (version.size() != 8 || !version.starts_with("HTTP/") || !is_digit(version[5]) ||
      version[6] != '.' || !is_digit(version[7])) {
    return malformed("The request line must look like this: GET /path HTTP/1.1");
  }
  if (version[5] != '1') return Refusal{Status::version_not_supported, "Use HTTP/1.1 or 1.0."};
  request.http_1_0 = version[7] == '0';
  return {};
}

Fault parse_request_line(std::string_view input, Request& request) {
  request = unchecked_request(input);
  std::string_view rest = request.line;
  if (!token_alphabet.spells(take_until(rest, ' '))) {
    return malformed("The request does not start with a method. This port speaks plain HTTP.");
  }
  request.target = take_until(rest, ' ');
  if (request.target.size() > max_target_bytes) {
    return Refusal{Status::uri_too_long, "The target is longer than 8 KiB."};
  }
  if (request.target.empty() ||
      std::any_of(request.target.begin(), request.target.end(), is_control)) {
    return malformed("The target is missing or has a control character.");
  }
  if (input.substr(0, max_line_bytes).find('\n') == npos) {
    return malformed("The request line is too long.");
  }
  return parse_version(rest, request);
}

// Reads the fields that say where a request ends and what becomes of the connection. If a proxy in
// front of us read them differently, a client could pass off a body as a request of its own
// ("request smuggling"). So whatever has two readings is refused.
class FieldReader {
 public:
  explicit FieldReader(Request& request) : request_(request) {}

  Fault read_all() {
    std::string_view rest = request_.fields;
    for (auto line = take_line(rest); !line.empty(); line = take_line(rest)) {
      if (Fault fault = read_line(line)) return fault;
    }
    if (!has_host_ && !request_.http_1_0) return malformed("HTTP/1.1 needs a Host field.");
    request_.keep_alive = !says_close_ && (says_keep_alive_ || !request_.http_1_0);
    return has_transfer_encoding_ ? check_codings() : Fault{};
  }

 private:
  Fault read_line(std::string_view line) {
    // A token has no blanks, so this also refuses a folded line and a space before the colon.
    const std::size_t colon = line.find(':');
    if (colon == npos || !token_alphabet.spells(line.substr(0, colon))) {
      return malformed("A field must look like this, on one line: Name: value");
    }
    const std::string_view value = trim(line.substr(colon + 1));
    if (std::any_of(value.begin(), value.end(),
                    [](char c) { return is_control(c) && c != '\t'; })) {
      return malformed("A field has a control character.");
    }
    return read_field(line.substr(0, colon), value);
  }

  Fault read_field(std::string_view name, std::string_view value) {
    if (is_word(name, "host")) return read_host(value);
    if (is_word(name, "content-length")) return read_content_length(value);
    if (is_word(name, "connection")) {
      read_connection(value);
    } else if (is_word(name, "transfer-encoding")) {
      read_codings(value);
    } else if (is_word(name, "expect")) {
      request_.expects_continue |= is_word(value, "100-continue") && !request_.http_1_0;
    } else if (is_word(name, "range") || is_word(name.substr(0, 3), "if-")) {
      request_.conditional = true;
    }
    return {};
  }

  Fault read_host(std::string_view value) {
    if (has_host_) return malformed("There is more than one Host field.");
    if (!host_alphabet.spells(value)) return malformed("The Host field does not name a host.");
    has_host_ = true;
    return {};
  }

  Fault read_content_length(std::string_view value) {
    if (has_content_length_) return malformed("There is more than one Content-Length field.");
    const auto length = parse_decimal(value);
    if (!length || *length > INT64_MAX) return malformed("Content-Length is not a valid number.");
    has_content_length_ = true;
    request_.content_length = *length;
    return {};
  }

  void read_connection(std::string_view list) {
    for (auto option = take_item(list); !option.empty(); option = take_item(list)) {
      says_close_ |= is_word(option, "close");
      says_keep_alive_ |= is_word(option, "keep-alive");
    }
  }

  void read_codings(std::string_view list) {
    has_transfer_encoding_ = true;
    for (auto coding = take_item(list); !coding.empty(); coding = take_item(list)) {
      request_.chunked = is_word(coding, "chunked");  // The last one frames the body.
      ++codings_;
    }
  }

  Fault check_codings() const {
    if (request_.http_1_0) return malformed("HTTP/1.0 has no Transfer-Encoding.");
    if (has_content_length_) return malformed("Content-Length conflicts with Transfer-Encoding.");
    if (!request_.chunked) return malformed("Transfer-Encoding must end with chunked.");
    if (codings_ > 1) return Refusal{Status::not_implemented, "The only coding known is chunked."};
    return {};
  }

  Request& request_;
  bool has_host_ = false;
  bool has_content_length_ = false;
  bool has_transfer_encoding_ = false;
  bool says_close_ = false;
  bool says_keep_alive_ = false;
  int codings_ = 0;
};

Fault parse_head(std::string_view head, Request& request) {
  if (Fault fault = parse_request_line(head, request)) return fault;
  request.fields = head.substr(head.find('\n') + 1);
  return FieldReader(request).read_all();
}

// Whether enough has come to judge the request line, given that the first `scanned` bytes were
// not. One wrong byte is enough: a TLS client would wait for ever, having sent no line end.
bool can_judge_line(std::string_view input, std::size_t scanned) {
  return !token_alphabet.has(input.front()) || input.size() >= max_line_bytes ||
         input.find('\n', scanned) != npos;
}

}  // namespace

ParsedHead HeadParser::parse(std::string_view input) {
  ParsedHead head;
  if (input.empty()) return head;
  input = input.substr(0, max_head_bytes);

  Fault fault;
  if (const std::size_t end = find_end(input); end != npos) {
    head.verdict = ParsedHead::Verdict::good;
    head.size = end;
    fault = parse_head(input.substr(0, end), head.request);
  } else if (input.size() == max_head_bytes) {
    fault = parse_request_line(input, head.request);
    if (!fault) fault = Refusal{Status::head_too_large, "The head is longer than 32 KiB."};
  } else if (!line_checked_ && can_judge_line(input, scanned_)) {
    line_checked_ = true;
    fault = parse_request_line(input, head.request);
  }

  if (fault) {
    head.verdict = ParsedHead::Verdict::bad;
    head.refusal = *fault;
  }
  scanned_ = input.size();
  if (head.verdict != ParsedHead::Verdict::incomplete) *this = {};
  return head;
}

// Looks only at new bytes. To search from the start each time would let a client that sends one
// byte at a time cost us the square of its head's length.
std::size_t HeadParser::find_end(std::string_view input) const {
  for (auto at = input.find('\n', scanned_); at != npos; at = input.find('\n', at + 1)) {
    const std::string_view before = input.substr(0, at);
    if (before.ends_with('\n') || before.ends_with("\n\r")) return at + 1;
  }
  return npos;
}

Request unchecked_request(std::string_view input) {
  input = input.substr(0, max_line_bytes);
  const std::string_view line = take_line(input);
  return {.line = line, .method = line.substr(0, line.find(' '))};
}

}  // namespace ladder::http
