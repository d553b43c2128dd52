#include <iostream>
#include <ladder/net/feed.hpp>

#include "session.hpp"

using Exchanges = std::vector<ladder::Exchange>;

static Exchanges feed(std::string_view input, const ladder::FakeSurroundings& surroundings) {
  const auto make_service = [] {
    ProxySettings settings;
    settings.upstreams.push_back(ladder::resolve("127.0.0.1", 1).front());
    settings.upstreams.push_back(ladder::resolve("127.0.0.1", 2).front());
    return std::make_unique<ProxyService>(settings);
  };
  return ladder::feed_at_every_split(make_service, input, surroundings);
}

static bool tries_the_next_and_passes_on_both_ends() {
  const ladder::FakeServer second{.input = "pong", .ends_input = true};
  const Exchanges got =
      feed("ping", {.peer_ends_input = true, .servers = {{"127.0.0.1:2", second}}});
  const Exchanges expected{
      {.address = "127.0.0.1:50000", .output = "pong", .output_ended = true, .ended = true},
      {.address = "127.0.0.1:1", .ended = true},
      {.address = "127.0.0.1:2", .output = "ping", .output_ended = true, .ended = true}};
  return got == expected;
}

static bool resets_the_client_if_all_refuse() {
  const Exchanges got = feed("ping", {});
  return got.size() == 3 && got.front().reset;
}

int main() try {
  return tries_the_next_and_passes_on_both_ends() && resets_the_client_if_all_refuse() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
