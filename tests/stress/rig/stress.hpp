#pragma once

#include <fmt/format.h>

#include <optional>

#include "harness/fixture.hpp"
#include "rig/witness.hpp"
#include "shim/board.hpp"

namespace ladder::stress {

/// Starts servers with the shim in them. While a test runs, a good client must be served. After
/// it, the server's descriptors, threads and heap must be back where they began.
class Stress : public Http {
 protected:
  Stress();
  ~Stress() override;

  /// Starts the server with the items to serve, a worker if it is a broker, and the good client.
  void open(const Flags& flags = {}, const Restrictions& restrictions = {});
  /// Starts the server alone.
  void open_empty(Flags flags = {}, const Restrictions& restrictions = {});
  /// Runs the server to its end.
  Process& run_with_shim();

  Board& board() { return *board_; }
  Witness& witness() { return witness_.value(); }  // NOLINT(bugprone-unchecked-optional-access)

  std::size_t heap_bytes();
  /// Waits until it has no more descriptors than it had once open() returned.
  void wait_until_all_have_left();
  /// Checks that resident memory has at no time been more than `growth` above where it began.
  void expect_peak_within(std::size_t growth);
  std::size_t peak_growth();

  void TearDown() override;

  Dice dice;
  /// How much the heap may end above where it began: for tables that have grown, and spare buffers.
  std::size_t heap_allowance = 2 * mib;
  /// For a test that ends the server itself, and so leaves nothing to recover.
  bool stopped_on_purpose = false;

 private:
  struct Holdings {
    std::size_t descriptors = 0;
    std::size_t threads = 0;
    std::size_t heap_bytes = 0;
    std::size_t resident_bytes = 0;
  };

  void expect_recovery();

  Fd board_file_;
  Board* board_;
  Holdings at_start_;
  std::size_t usual_descriptors_ = 0;
  std::optional<EchoWorker> worker_;
  std::optional<Witness> witness_;
};

/// What a server may keep of large bodies: the broker's pool of 16 MiB, or a cache of the items
/// for each of four threads.
inline std::size_t large_body_allowance() {
  return (is_http() ? 8 : 18) * mib;
}

inline double in_mib(std::size_t bytes) {
  return static_cast<double>(bytes) / mib;
}

/// `after - before`, or 0 if there was a fall.
inline std::size_t rise(std::size_t before, std::size_t after) {
  return after - std::min(before, after);
}

}  // namespace ladder::stress
