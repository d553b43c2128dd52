#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "net/output.hpp"

namespace stage04 {

/// The memory for one read from the start of a file range.
///
/// A read through the page cache happens inside io_submit(), which blocks if the pages must come
/// from the disk. Only with O_DIRECT does it return first. The device then writes straight into
/// our memory, so the address, the offset and the length must all be multiples of its block size.
class FileBuffer {
 public:
  FileBuffer() = default;
  /// With `direct`, this also puts the file into O_DIRECT mode.
  FileBuffer(const ladder::FileRange& file, bool direct);

  /// What to read into, and from where in the file.
  std::span<char> memory() const { return memory_; }
  std::uint64_t offset() const { return offset_; }
  /// The part of the range that a read of `got` bytes brought. Empty if the file has shrunk.
  std::string_view contents(std::size_t got) const;

 private:
  std::unique_ptr<char[]> storage_;
  std::span<char> memory_;
  std::uint64_t offset_ = 0;
  std::size_t skipped_ = 0;  // from the block's start to the range's
  std::size_t wanted_ = 0;
};

}  // namespace stage04
