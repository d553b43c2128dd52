#pragma once

#include <array>
#include <cstddef>
#include <new>

namespace ladder::sync {

/// A base class that makes `new T` reuse the memory of this thread's recent `delete`s.
///
/// Retired objects are deleted a hundred or more at a time. That overflows malloc's own cache for
/// the thread, and sends both calls down its slow path, which takes a lock.
template <typename T>
class Recycled {
 public:
  static void* operator new(std::size_t size) {
    static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
    if (spares_.count > 0) return spares_.blocks[--spares_.count];
    thread_local const Lease lease;
    return ::operator new(size);
  }

  static void operator delete(void* block) {
    if (spares_.count < spares_.room) {
      spares_.blocks[spares_.count++] = block;
    } else {
      ::operator delete(block);
    }
  }

 private:
  static constexpr std::size_t max_spares = 128;

  // It has no destructor, because a thread deletes its last retired objects as it ends.
  struct Spares {
    std::array<void*, max_spares> blocks;
    std::size_t count;
    std::size_t room;
  };

  struct Lease {
    Lease() {
#ifndef __SANITIZE_ADDRESS__  // Reuse would hide a use after free.
      spares_.room = max_spares;
#endif
    }
    ~Lease() {
      spares_.room = 0;
      while (spares_.count > 0) operator delete(spares_.blocks[--spares_.count]);
    }
  };

  static inline thread_local Spares spares_{};
};

}  // namespace ladder::sync
