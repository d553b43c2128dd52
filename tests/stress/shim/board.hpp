#pragma once

#include <semaphore.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace ladder::stress {

/// The environment variable that gives the shim the path of its Board.
inline constexpr const char* board_variable = "LADDER_STRESS_BOARD";

/// One kind of injected fault.
struct Fault {
  std::atomic<unsigned> percent = 0;  ///< Its chance at each call that could suffer it.
  std::atomic<std::size_t> fired = 0;
};

/// Memory that a test shares with the shim in its server. Any thread of either may use it.
struct Board {
  std::atomic<std::uint64_t> dice = 0;  ///< Starts as the seed.

  Fault short_receive;
  Fault short_send;
  Fault short_file_read;  ///< Also a short sendfile().
  Fault interruption;
  Fault refused_submission;  ///< The kernel takes part of a batch, or none.

  std::atomic<unsigned> ring_entries = 0;  ///< Unless 0, the size of each io_uring made from now.
  std::atomic<std::size_t> full_rings = 0;

  std::atomic<std::size_t> threads = 0;  ///< Those that the server has started and that still run.
  std::atomic<std::size_t> thread_limit = SIZE_MAX;
  std::atomic<std::size_t> refused_threads = 0;

  sem_t heap_wanted;                        ///< At each post, the shim sets `heap_bytes`.
  std::atomic<std::size_t> heap_bytes = 0;  ///< Allocated and not yet freed.
};

}  // namespace ladder::stress
