// Times the parser on heads of several sizes. See "Predict, then measure" in README.md.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "http/head_parser.hpp"

namespace {

using namespace ladder::http;
using Clock = std::chrono::steady_clock;

std::string head_of(std::size_t size) {
  std::string head = "GET / HTTP/1.1\r\nHost: a\r\n";
  while (head.size() + 64 < size) head += "Field: " + std::string(50, 'x') + "\r\n";
  return head + "\r\n";
}

// Offers `step` more bytes at each call. A forgetful parser is a new one each time.
double nanoseconds_per_byte(std::string_view head, std::size_t step, bool forgetful) {
  const auto start = Clock::now();
  std::size_t bytes = 0;
  while (Clock::now() - start < std::chrono::milliseconds(100)) {
    HeadParser parser;
    ParsedHead parsed;
    for (std::size_t size = step; size <= head.size(); size += step) {
      if (forgetful) parser = {};
      parsed = parser.parse(head.substr(0, size));
    }
    if (parsed.verdict != ParsedHead::Verdict::good) {
      std::fputs("the parser did not accept a good head; pass the check first\n", stderr);
      std::_Exit(1);
    }
    bytes += head.size();
  }
  const std::chrono::duration<double, std::nano> taken = Clock::now() - start;
  return taken.count() / static_cast<double>(bytes);
}

}  // namespace

int main() {
  std::puts("Nanoseconds per byte\n   KiB      whole    by byte  forgetful");
  for (std::size_t kib = 1; kib <= 32; kib *= 2) {
    const std::string head = head_of(kib * 1024);
    std::printf("%6zu %10.1f %10.1f %10.1f\n", kib, nanoseconds_per_byte(head, head.size(), false),
                nanoseconds_per_byte(head, 1, false), nanoseconds_per_byte(head, 1, true));
  }
}
