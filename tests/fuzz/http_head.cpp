// The input is the start of a connection. The head parser gets it whole, and then in pieces.

#include <vector>

#include "http/head_parser.hpp"
#include "support.hpp"

namespace ladder::fuzz {
namespace {

using http::ParsedHead;
using Verdict = ParsedHead::Verdict;

bool same(const http::Request& a, const http::Request& b) {
  return a.line == b.line && a.method == b.method && a.target == b.target && a.fields == b.fields &&
         a.http_1_0 == b.http_1_0 && a.keep_alive == b.keep_alive &&
         a.conditional == b.conditional && a.content_length == b.content_length &&
         a.chunked == b.chunked && a.expects_continue == b.expects_continue;
}

void check_good_head(const ParsedHead& head, std::string_view input) {
  const http::Request& request = head.request;
  require(head.size <= std::min(input.size(), http::max_head_bytes), "a head is within its limit");
  const std::size_t last_line_end = std::min(input.find("\n\n"), input.find("\n\r\n"));
  require(head.size == input.find('\n', last_line_end + 1) + 1,
          "a head ends at the first blank line");
  require(!request.method.empty() && !request.target.empty(), "a head has a method and a target");
  require(request.target.size() <= http::max_target_bytes, "a target is within its limit");
  require(!request.chunked || request.content_length == 0, "a body has only one length");
  const std::string_view text = input.substr(0, head.size);
  for (auto at = text.find('\r'); at != std::string_view::npos; at = text.find('\r', at + 1)) {
    require(text[at + 1] == '\n', "a good head has no bare CR");
  }
}

void check_in_pieces(const ParsedHead& whole, std::string_view input) {
  Splitter splitter(input);
  http::HeadParser parser;
  ParsedHead head;
  std::vector<char> moved;  // A new block of the exact size each time, so a stray read is caught.
  for (std::size_t size = 0; size < input.size() && head.verdict == Verdict::incomplete;) {
    size += splitter.next(input.size() - size);
    moved = std::vector<char>(input.begin(), input.begin() + size);
    head = parser.parse({moved.data(), size});
  }
  require(head.verdict == whole.verdict, "the verdict is the same however the input is split");
  if (head.verdict == Verdict::good) {
    require(head.size == whole.size && same(head.request, whole.request),
            "the request is the same however the input is split");
  }
  if (head.verdict == Verdict::bad) {
    require(head.refusal.status == whole.refusal.status,
            "the refusal is the same however the input is split");
  }
}

void check_head(std::string_view input) {
  const ParsedHead whole = http::HeadParser().parse(input);
  if (whole.verdict == Verdict::good) check_good_head(whole, input);
  require(whole.verdict != Verdict::incomplete || input.size() < http::max_head_bytes,
          "the parser never asks for more than the limit");
  check_in_pieces(whole, input);
}

}  // namespace
}  // namespace ladder::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ladder;
  fuzz::check_head(fuzz::stretch(fuzz::as_text(data, size), http::max_head_bytes + 100));
  return 0;
}
