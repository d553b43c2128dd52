#pragma once

#include <sys/uio.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace ladder {

/// Part of an open file. The Session owns the descriptor.
struct FileRange {
  int fd = -1;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

/// A stage that reads a file into memory reads at most this much at a time.
inline constexpr std::size_t file_piece_bytes = 128 * 1024;

/// What to send next: pieces of memory for one gathered write, then perhaps a range of a file.
/// It owns neither.
class Output {
 public:
  static constexpr std::size_t max_pieces = 16;

  /// Appends a piece; an empty one is left out. There must be room() for it.
  void add(std::string_view bytes);
  /// Drops `bytes` from the front of the pieces, as after a short write.
  void advance(std::size_t bytes);

  std::span<const iovec> pieces() const { return {pieces_.data() + first_, end_ - first_}; }
  /// The bytes in the pieces.
  std::size_t size() const;
  std::size_t room() const { return max_pieces - end_; }

  /// Follows the pieces; its length is 0 if there is none. A Session that gives a range leaves
  /// room() for one more piece, so that a stage can read from the file and add() what it got.
  FileRange file;
  /// A hint: once the pieces have left, the Session will at once end its output.
  bool last = false;
  /// A hint: the last piece has the same bytes as this range, of a file whose pages stay in
  /// memory. So sendfile() can send them with no copy and no wait for a disk. advance() keeps the
  /// two alike.
  FileRange memory_file;

 private:
  std::array<iovec, max_pieces> pieces_{};
  std::size_t first_ = 0;
  std::size_t end_ = 0;
};

}  // namespace ladder
