#include "net/heap.hpp"

#include <malloc.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <mutex>

namespace ladder {
namespace {

constexpr int largest_block_from_heap = 4 << 20;
constexpr int most_kept_at_end_of_heap = 32 << 20;

// glibc gives threads heaps of their own, and malloc_trim() passes over the free end of those. Only
// a free() of this many bytes in such a heap makes it look there. So each thread leaves us a block.
constexpr std::size_t block_bytes = 64 * 1024;

std::mutex mutex;  // guards the blocks
std::array<void*, 256> blocks;
std::size_t block_count = 0;
std::atomic<std::uint64_t> current_sweep = 1;

}  // namespace

void keep_freed_memory() {
  ::mallopt(M_MMAP_THRESHOLD, largest_block_from_heap);
  ::mallopt(M_TRIM_THRESHOLD, most_kept_at_end_of_heap);
}

void include_this_threads_heap() noexcept {
  thread_local std::uint64_t included_in_sweep = 0;
  if (included_in_sweep == current_sweep) return;
  const std::lock_guard lock(mutex);
  included_in_sweep = current_sweep;
  if (block_count < blocks.size()) blocks[block_count++] = std::malloc(block_bytes);
}

void return_freed_memory() noexcept {
  {
    const std::lock_guard lock(mutex);
    ::mallopt(M_TRIM_THRESHOLD, 0);
    while (block_count > 0) std::free(blocks[--block_count]);
    keep_freed_memory();
    ++current_sweep;
  }
  ::malloc_trim(0);  // free() alone gives back nothing that lies below a block in use
}

}  // namespace ladder
