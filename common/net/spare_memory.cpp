#include "net/spare_memory.hpp"

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

#include "net/log.hpp"

namespace ladder {
namespace {

// A step takes about 128 KiB at most, for a piece of a file. So this many leave half of the spare.
constexpr int steps_for_each_look = 8;
constexpr std::size_t smallest_piece_bytes = 4096;
constexpr std::size_t reserve_bytes = std::size_t{256} << 10;

// A sanitizer ends the program when memory runs out, and is very slow with large blocks.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool sanitized = true;
#elif defined(__has_feature)
constexpr bool sanitized = __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
constexpr bool sanitized = false;
#endif

std::mutex search_mutex;  // held during a search for pieces, and guards the count
std::uint64_t searches = 0;

// Each thread allocates from a heap of its own, and the spare memory may all lie in the others'.
// So that it can still refuse a client or end a connection, a thread keeps a block to give up.
// It has no destructor: glibc allocates to register one for each thread, and aborts if it cannot.
struct Reserve {
  bool is_wanted = false;
  void* block = nullptr;
};
thread_local Reserve reserve;

void refill_reserve() {
  if (reserve.is_wanted && reserve.block == nullptr) reserve.block = std::malloc(reserve_bytes);
}

bool can_allocate_whole(std::size_t bytes) {
  void* volatile block = std::malloc(bytes);  // volatile, or the compiler may leave the call out
  const bool allocated = block != nullptr;
  std::free(block);
  return allocated;
}

// `new` calls this when it fails, and tries again if it returns. A search may hold all the free
// memory for a moment, so we first wait for that to end.
void make_room_or_throw() {
  thread_local std::uint64_t searches_seen = 0;
  const std::lock_guard lock(search_mutex);
  if (std::exchange(searches_seen, searches) != searches) return;
  if (reserve.block == nullptr) throw std::bad_alloc();
  std::free(std::exchange(reserve.block, nullptr));
}

// After a crowd has left, the free memory may lie in small pieces between blocks that are in use.
bool can_allocate_in_pieces(std::size_t bytes) {
  struct Piece {
    Piece* previous;
  };
  const std::lock_guard lock(search_mutex);
  ++searches;

  Piece* last = nullptr;
  std::size_t found = 0;
  for (std::size_t size = bytes / 2; found < bytes && size >= smallest_piece_bytes;) {
    if (void* memory = std::malloc(size)) {
      last = new (memory) Piece{last};
      found += size;
    } else {
      size /= 2;
    }
  }
  while (last != nullptr) std::free(std::exchange(last, last->previous));
  return found >= bytes;
}

}  // namespace

void keep_reserve_for_this_thread() {
  if (sanitized) return;
  if (std::get_new_handler() == nullptr) std::set_new_handler(make_room_or_throw);
  reserve.is_wanted = true;
  refill_reserve();
}

bool has_spare_memory(std::size_t bytes) {
  if (sanitized) return true;
  if (can_allocate_whole(bytes) || can_allocate_in_pieces(bytes)) {
    refill_reserve();
    return true;
  }
  static std::atomic_flag said;
  if (said.test_and_set()) return false;
  try {
    write_log("memory is short: clients must wait, or are dropped; raise `ulimit -d` or -v\n");
  } catch (const std::bad_alloc&) {
    said.clear();
  }
  return false;
}

bool has_memory_for_a_step() {
  thread_local int steps_left = 0;
  if (steps_left == 0 && has_spare_memory(spare_bytes_to_serve)) steps_left = steps_for_each_look;
  if (steps_left == 0) return false;
  --steps_left;
  return true;
}

}  // namespace ladder
