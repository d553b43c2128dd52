#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace ladder::http {

/// Input that a Session cannot use yet: part of a head, or pipelined requests. It holds memory only
/// while it holds bytes, and borrows that from the calling thread's spares, so an idle connection
/// costs nothing and a busy one does not allocate. One thread at a time may use it.
class Backlog {
 public:
  bool empty() const { return bytes_.empty(); }
  /// Valid until the next change.
  std::string_view view() const { return {bytes_.data() + start_, bytes_.size() - start_}; }

  void append(std::string_view bytes);
  /// Drops all but the last `count` bytes.
  void keep_last(std::size_t count);

 private:
  std::vector<char> bytes_;
  std::size_t start_ = 0;
};

}  // namespace ladder::http
