#include "broker/body.hpp"

#include <sys/mman.h>

#include <memory>
#include <new>

namespace ladder::broker {
namespace {

constexpr std::size_t max_spares = 64;

// One fault then brings 2 MiB instead of 4 KiB. It is only advice, and the kernel may ignore it.
void ask_for_huge_pages(void* start, std::size_t size) {
  constexpr std::size_t huge_page_bytes = 2 * 1024 * 1024;
  if (size < 2 * huge_page_bytes) return;
  std::align(huge_page_bytes, huge_page_bytes, start, size);
  ::madvise(start, size - size % huge_page_bytes, MADV_HUGEPAGE);
}

// On AMD's Zen 3 the kernel's copy is over ten times slower if its target is 1 to 31 bytes further
// into a page than its source. In a socket's buffer a body follows a short header at a page's
// start, so we keep ours away from there.
constexpr std::uint32_t page_margin = 64;
constexpr std::size_t smallest_padded_body = 8 * 1024;

bool is_near_page_start(const char* address) {
  return (reinterpret_cast<std::uintptr_t>(address) + page_margin) % 4096 < 2 * page_margin;
}

}  // namespace

void Body::release() noexcept {
  if (block_->owners.fetch_sub(1, std::memory_order_acq_rel) == 1) block_->pool->recycle(block_);
}

BodyPool::BodyPool(std::size_t max_spare_bytes) : max_spare_bytes_(max_spare_bytes) {
  spares_.reserve(max_spares);  // recycle() runs in destructors, so it must not allocate
}

Body BodyPool::make(std::size_t size) {
  if (size == 0) return {};
  Block* block = worth_keeping(size) ? take_spare(size) : nullptr;
  if (block == nullptr) block = allocate(size);
  block->size = size;
  block->owners.store(1, std::memory_order_relaxed);
  return Body(block);
}

Body BodyPool::copy(std::string_view bytes) {
  Body body = make(bytes.size());
  bytes.copy(body.data(), bytes.size());
  return body;
}

std::size_t BodyPool::spare_bytes() const {
  const std::lock_guard lock(mutex_);
  return spare_bytes_;
}

void BodyPool::drop_spares() noexcept {
  const std::lock_guard lock(mutex_);
  for (Block* block : spares_) deallocate(block);
  spares_.clear();
  spare_bytes_ = 0;
}

// malloc is quick with smaller blocks, and there must be room for a request and its reply.
bool BodyPool::worth_keeping(std::size_t capacity) const {
  return capacity >= 32 * 1024 && capacity <= max_spare_bytes_ / 2;
}

BodyPool::Block* BodyPool::allocate(std::size_t size) {
  const std::uint32_t extra = size >= smallest_padded_body ? 2 * page_margin : 0;
  char* memory = nullptr;
  try {
    memory = static_cast<char*>(::operator new(extra + sizeof(Block) + size));
  } catch (const std::bad_alloc&) {
    drop_spares();
    memory = static_cast<char*>(::operator new(extra + sizeof(Block) + size));
  }
  ask_for_huge_pages(memory, size);
  const std::uint32_t padding = is_near_page_start(memory + sizeof(Block)) ? extra : 0;
  return new (memory + padding) Block{.pool = this, .capacity = size, .padding = padding};
}

void BodyPool::deallocate(Block* block) noexcept {
  ::operator delete(reinterpret_cast<char*>(block) - block->padding);
}

// The newest block is the likeliest to be in a CPU cache. It must fit closely, because the budget
// counts a body's size and not its block's.
BodyPool::Block* BodyPool::take_spare(std::size_t size) {
  const std::lock_guard lock(mutex_);
  for (auto place = spares_.end(); place != spares_.begin();) {
    Block* block = *--place;
    if (block->capacity < size || block->capacity > size + size / 8) continue;
    spares_.erase(place);
    spare_bytes_ -= block->capacity;
    return block;
  }
  return nullptr;
}

void BodyPool::recycle(Block* block) noexcept {
  if (!worth_keeping(block->capacity)) {
    deallocate(block);
    return;
  }
  const std::lock_guard lock(mutex_);
  while (spares_.size() == max_spares || spare_bytes_ + block->capacity > max_spare_bytes_) {
    spare_bytes_ -= spares_.front()->capacity;
    deallocate(spares_.front());
    spares_.erase(spares_.begin());
  }
  spares_.push_back(block);
  spare_bytes_ += block->capacity;
}

}  // namespace ladder::broker
