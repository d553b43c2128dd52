#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

/// Lock-free compare-and-swap of several words at once, after Harris, Fraser and Pratt, "A
/// Practical Multi-Word Compare-and-Swap Operation" (2002). Any thread may call anything here.
namespace ladder::sync {

class Descriptor;

/// A 64-bit word that mwcas() can change. It must outlive every call on a word that it has ever
/// been changed together with, since such a call may still be helping.
class Word {
 public:
  /// The top bit says that an operation is using the word, which leaves 63 for the value.
  static constexpr std::uint64_t max_value = UINT64_MAX >> 1;

  Word() = default;
  /// Throws std::invalid_argument past `max_value`.
  explicit Word(std::uint64_t value);

  /// The value. If an operation is in the way, this finishes it rather than wait for its thread.
  std::uint64_t read() {
    for (;;) {
      const std::uint64_t seen = bits_.load();
      if (seen <= max_value) return seen;
      help(seen);
    }
  }

  /// As mwcas() on this word alone. One word needs no descriptor, so this allocates none.
  bool compare_and_swap(std::uint64_t expected, std::uint64_t desired);

 private:
  friend class Descriptor;

  void help(std::uint64_t seen);

  std::atomic<std::uint64_t> bits_ = 0;
};

/// One word's part in an operation. To confirm a word without changing it, make both values equal.
struct Change {
  Word* word;
  std::uint64_t expected;
  std::uint64_t desired;
};

inline constexpr std::size_t max_changes = 8;

/// mwcas() in two halves. A thread may be descheduled anywhere, and this lets a test choose where.
class Operation {
 public:
  /// Takes the word with the lowest address. From here on, other threads may do the rest.
  explicit Operation(std::initializer_list<Change> changes);
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation();

  /// Does whatever is left to do, and returns whether the words were changed. Call it once.
  bool finish();

 private:
  Descriptor* descriptor_ = nullptr;  // none if even the first word was not as expected
};

/// If every word holds its expected value, gives each its desired one, all at one instant.
/// Otherwise changes none and returns false. Throws std::invalid_argument unless there are 1 to
/// `max_changes` different words, and every value fits.
inline bool mwcas(std::initializer_list<Change> changes) {
  return Operation(changes).finish();
}

/// A pointer as a Word's value, and back.
inline std::uint64_t to_value(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}
template <typename T>
T* to_pointer(std::uint64_t value) {
  return reinterpret_cast<T*>(value);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace ladder::sync
