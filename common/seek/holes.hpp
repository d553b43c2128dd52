#pragma once

#include <cstddef>
#include <vector>

namespace ladder {

/// The parts of a receive queue that the program has taken, but that the kernel still holds.
///
/// A *position* counts every byte from the front of the kernel's queue. An *offset* counts only
/// the bytes outside holes, which are all that the program can see.
class Holes {
 public:
  struct Range {
    std::size_t position = 0;
    std::size_t length = 0;

    std::size_t end() const { return position + length; }
    bool operator==(const Range&) const = default;
  };

  /// Where the `length` bytes at `offset` lie, cut short at the next hole.
  Range locate(std::size_t offset, std::size_t length) const;
  /// Makes a hole of `range`, which must overlap none, and merges it with any that it touches.
  void punch(Range range);
  /// Forgets the hole at position 0 and returns its length, or 0 if there is none. The caller must
  /// remove those bytes from the kernel's queue.
  std::size_t pop_front();

  /// In order. No two touch.
  const std::vector<Range>& ranges() const { return holes_; }

 private:
  std::vector<Range> holes_;
};

}  // namespace ladder
