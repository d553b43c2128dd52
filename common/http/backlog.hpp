#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace ladder::http {

/// Bytes that must wait: part of a head, pipelined requests, or gathered replies. It holds memory
/// only while it holds bytes, and borrows that from the calling thread's spares, so an idle
/// connection costs nothing and a busy one does not allocate. One thread at a time may use it.
class Backlog {
 public:
  bool empty() const { return bytes_.empty(); }
  /// Valid until the next change.
  std::string_view view() const { return {bytes_.data() + start_, bytes_.size() - start_}; }

  void append(std::string_view bytes);
  /// Appends `count` bytes, for the caller to fill in.
  std::span<char> extend(std::size_t count);
  /// Drops all but the first `count` bytes.
  void keep_first(std::size_t count);
  /// Drops all but the last `count` bytes. Those do not move.
  void keep_last(std::size_t count);

 private:
  std::vector<char> bytes_;
  std::size_t start_ = 0;
};

}  // namespace ladder::http
