#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

namespace ladder::broker {

/// Up to this size, copying a body costs less than giving it a read or a piece of its own.
inline constexpr std::size_t small_body_bytes = 4096;

class BodyPool;

/// The bytes of one message, which never move. Copies share them, on any thread, and the last copy
/// frees them: so a job can go to a second worker while a send to the first is still in flight.
class Body {
 public:
  Body() = default;
  Body(const Body& other) noexcept : block_(other.block_) {
    if (block_ != nullptr) block_->owners.fetch_add(1, std::memory_order_relaxed);
  }
  Body(Body&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  Body& operator=(Body other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Body() {
    if (block_ != nullptr) release();
  }

  /// For whoever made the Body, to fill it before sharing it.
  char* data() const { return block_ == nullptr ? nullptr : reinterpret_cast<char*>(block_ + 1); }
  std::size_t size() const { return block_ == nullptr ? 0 : block_->size; }
  std::string_view view() const { return {data(), size()}; }

 private:
  friend class BodyPool;

  /// The bytes follow it in the same allocation.
  struct Block {
    BodyPool* pool;
    std::size_t capacity;
    std::size_t size;
    std::uint32_t padding;  // bytes of the allocation before the Block
    std::atomic<std::uint32_t> owners;
  };

  explicit Body(Block* block) : block_(block) {}
  void release() noexcept;

  Block* block_ = nullptr;
};

/// Makes bodies, and must outlive them. Any thread may call it.
///
/// malloc gives large blocks back to the kernel when they are freed, and the next message then
/// pays a page fault for every 4 KiB. So the pool keeps the last few for reuse.
class BodyPool {
 public:
  /// It keeps at most `max_spare_bytes` for reuse.
  explicit BodyPool(std::size_t max_spare_bytes = std::size_t{16} << 20);
  BodyPool(const BodyPool&) = delete;
  BodyPool& operator=(const BodyPool&) = delete;
  ~BodyPool() { drop_spares(); }

  /// The bytes are not initialised, so their pages stay untouched until something is written.
  /// Throws std::bad_alloc.
  Body make(std::size_t size);
  Body copy(std::string_view bytes);

  std::size_t spare_bytes() const;
  void drop_spares() noexcept;

 private:
  friend class Body;
  using Block = Body::Block;

  bool worth_keeping(std::size_t capacity) const;
  Block* allocate(std::size_t size);
  static void deallocate(Block* block) noexcept;
  Block* take_spare(std::size_t size);
  void recycle(Block* block) noexcept;

  const std::size_t max_spare_bytes_;
  mutable std::mutex mutex_;    // guards the rest
  std::vector<Block*> spares_;  // oldest first
  std::size_t spare_bytes_ = 0;
};

}  // namespace ladder::broker
