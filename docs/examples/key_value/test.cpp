#include <iostream>
#include <ladder/net/feed.hpp>

#include "session.hpp"

static bool answers(std::string_view input, const ladder::Answer& expected) {
  const auto make_service = [] {
    return std::make_unique<KeyValueService>(std::chrono::seconds(30), false);
  };
  const ladder::Answer answer = ladder::feed_at_every_split(make_service, input);
  if (answer != expected) std::cerr << "For " << input << "\nit sent " << answer.output << "\n";
  return answer == expected;
}

int main() try {
  const bool passed =
      answers("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$4\r\na\r\nb\r\n*2\r\n$3\r\nGET\r\n$1\r\nk\r\n",
              {"+OK\r\n$4\r\na\r\nb\r\n"}) &&
      answers("set k v\n\ndel k other\nget k\n", {"+OK\r\n:1\r\n$-1\r\n"}) &&
      answers("set 'a key' \"x\\ty\"\nget \"a key\"\n", {"+OK\r\n$3\r\nx\ty\r\n"}) &&
      answers("HELLO 3\n", {"-ERR unknown command 'HELLO'\r\n"}) &&
      answers("POST / HTTP/1.1\r\n\r\nset k v\n", {.output = "", .ended = true}) &&
      answers("PING\r\n*1\r\n$2\r\nPING\r\n",
              {.output = "+PONG\r\n-ERR Protocol error: a length is wrong\r\n", .ended = true});
  return passed ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
