#pragma once

#include <cstddef>
#include <random>
#include <string>

#include "harness/support.hpp"

namespace ladder::stress {

using namespace conformance;

/// A sanitizer has its own allocator and needs vast mappings, so memory is then left unchecked.
inline constexpr bool sanitized = LADDER_SANITIZED;

inline bool is_http() {
  return subject.protocol == "http";
}

/// LADDER_STRESS_SEED, or 1. It fixes what each client does, but not how their threads interleave.
unsigned seed();

/// `quick` if LADDER_STRESS_QUICK is 1, and otherwise `full`.
std::size_t amount(std::size_t quick, std::size_t full);

/// Prints a measurement, on a line that `./ladder test --stress` passes on.
void report(const std::string& figures);

/// One of the streams of random numbers that the seed gives. For one thread.
class Dice {
 public:
  explicit Dice(std::size_t stream = 0) : engine_(std::uint64_t{seed()} << 32 | stream) {}
  std::size_t below(std::size_t end) { return engine_() % end; }

 private:
  std::mt19937_64 engine_;
};

/// Runs `body` on `count` threads, each with its own Dice, and passes on what any of them throws.
void in_parallel(std::size_t count, Dice& dice, const std::function<void(Dice&)>& body);

}  // namespace ladder::stress
