#include "net/feed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "net/fake_stage.hpp"

namespace ladder {
namespace {

std::vector<Delivery> deliveries_of(std::size_t longest_input) {
  if (longest_input == 0) return {{"with no input"}};
  std::vector<Delivery> all{{"with the input whole"}};
  for (std::size_t at = 1; at < longest_input; ++at) {
    all.push_back({.name = fmt::format("with the input cut after byte {}", at), .cut_after = at});
  }
  all.push_back({.name = "a byte at a time", .byte_by_byte = true});
  return all;
}

void compare(const Exchange& got, const Exchange& whole) {
  if (got.output != whole.output) {
    const auto at = std::ranges::mismatch(got.output, whole.output).in1 - got.output.begin();
    throw std::logic_error(fmt::format("the output differs from byte {}: '{}' in place of '{}'", at,
                                       got.output.substr(at, 40), whole.output.substr(at, 40)));
  }
  if (got.ended != whole.ended) {
    throw std::logic_error(got.ended ? "the connection ends" : "the connection stays open");
  }
  if (got != whole) throw std::logic_error("the connection ends in another way");
}

void compare(const std::vector<Exchange>& got, const std::vector<Exchange>& whole) {
  if (!std::ranges::equal(got, whole, {}, &Exchange::address, &Exchange::address)) {
    throw std::logic_error("it makes other outgoing connections");
  }
  for (std::size_t i = 0; i < got.size(); ++i) compare(got[i], whole[i]);
}

}  // namespace

Answer feed_at_every_split(const std::function<std::unique_ptr<Service>()>& make_service,
                           std::string_view input) {
  const Exchange client = feed_at_every_split(make_service, input, {}).front();
  return {client.output, client.ended};
}

std::vector<Exchange> feed_at_every_split(
    const std::function<std::unique_ptr<Service>()>& make_service, std::string_view input,
    const FakeSurroundings& surroundings) {
  std::size_t longest = input.size();
  for (const auto& [address, server] : surroundings.servers) {
    longest = std::max(longest, server.input.size());
  }
  if (longest > max_fed_bytes) throw std::logic_error("the input to feed is over 16 KiB");

  std::optional<std::vector<Exchange>> whole;
  for (const Delivery& delivery : deliveries_of(longest)) {
    const std::unique_ptr<Service> service = make_service();
    try {
      const std::vector exchanges = FakeStage(surroundings, delivery).run(*service, input);
      if (!whole) whole = exchanges;
      compare(exchanges, *whole);
    } catch (const std::logic_error& error) {
      throw std::logic_error(delivery.name + ": " + error.what());
    }
  }
  return *whole;
}

}  // namespace ladder
