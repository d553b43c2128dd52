#pragma once

#include <pthread.h>

#include <array>
#include <cstddef>
#include <new>
#include <optional>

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
    if (spares_.limit == 0) start_keeping_spares();
    return ::operator new(size);
  }

  static void operator delete(void* block) {
    if (spares_.count < spares_.limit) {
      spares_.blocks[spares_.count++] = block;
    } else {
      ::operator delete(block);
    }
  }

 private:
  static constexpr std::size_t max_spares = 128;

  struct Spares {
    std::array<void*, max_spares> blocks;
    std::size_t count;
    std::size_t limit;  // 0 unless free_spares() will run when the thread ends
  };

  // A pthread key frees the spares when the thread ends. A destructor of Spares could do that too,
  // but glibc allocates memory to register one, and aborts the program if there is none.
  static void start_keeping_spares() {
#ifndef __SANITIZE_ADDRESS__  // Reuse would hide a use after free.
    static const std::optional<pthread_key_t> key = make_key();
    if (key && ::pthread_setspecific(*key, &spares_) == 0) spares_.limit = max_spares;
#endif
  }

  static std::optional<pthread_key_t> make_key() {
    pthread_key_t key{};
    if (::pthread_key_create(&key, free_spares) != 0) return std::nullopt;
    return key;
  }

  static void free_spares(void* /*value_of_key*/) {
    spares_.limit = 0;
    while (spares_.count > 0) ::operator delete(spares_.blocks[--spares_.count]);
  }

  static inline thread_local Spares spares_{};
};

}  // namespace ladder::sync
