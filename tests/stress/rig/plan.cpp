#include "rig/plan.hpp"

#include <charconv>
#include <cstdlib>
#include <future>
#include <iostream>
#include <vector>

namespace ladder::stress {
namespace {

unsigned setting(const char* name, unsigned otherwise) {
  const char* const found = std::getenv(name);
  if (found == nullptr) return otherwise;
  const std::string_view text = found;
  unsigned value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) {
    throw Failure(std::string(name) + " must be a number from 0 to 4294967295");
  }
  return value;
}

}  // namespace

unsigned seed() {
  static const unsigned value = setting("LADDER_STRESS_SEED", 1);
  return value;
}

std::size_t amount(std::size_t quick, std::size_t full) {
  return setting("LADDER_STRESS_QUICK", 0) != 0 ? quick : full;
}

void report(const std::string& figures) {
  std::cout << "measured: " << figures << std::endl;
}

void in_parallel(std::size_t count, Dice& dice, const std::function<void(Dice&)>& body) {
  std::vector<std::future<void>> threads(count);
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&body, stream = dice.below(UINT32_MAX)] {
      Dice own(stream);
      body(own);
    });
  }
  for (auto& thread : threads) thread.get();
}

}  // namespace ladder::stress
