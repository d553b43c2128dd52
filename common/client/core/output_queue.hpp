#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "net/output.hpp"
#include "tls/stream.hpp"

namespace ladder::client {

/// The bytes that a connection has yet to send. It makes no system call.
class OutputQueue {
 public:
  /// From this size a body is worth a piece of its own in a gathered write, to save a copy.
  static constexpr std::size_t large_bytes = 16 * 1024;

  /// With a `stream`, which must outlive it, the output is TLS records.
  explicit OutputQueue(tls::Stream* stream = nullptr) : stream_(stream) {}

  /// Copies `bytes`. Small ones are packed together.
  void add(std::string_view bytes);
  /// Like add(), but takes a large `body` over, and leaves a used buffer in its place.
  void add_or_swap(std::string& body);

  /// The first bytes, which stay where they are until sent() has covered them.
  const Output& output();
  void sent(std::size_t bytes);
  /// Drops all that is unsent.
  void clear();
  /// Says that nothing more will be added. It must be empty, and under TLS then has a last record.
  void end();

  std::size_t size() const { return size_ + (stream_ != nullptr ? stream_->unsent() : 0); }
  bool empty() const { return size() == 0; }

 private:
  struct Chunk {
    std::string bytes;
    bool packed = false;
  };

  const Output& plain_output();
  void drop(std::size_t bytes);

  tls::Stream* stream_;
  std::deque<Chunk> chunks_;
  bool last_is_open_ = false;  // more may be packed into it
  std::size_t first_sent_ = 0;
  std::size_t size_ = 0;
  Output output_;
  // A fresh large buffer costs a page fault for every 4 KiB, so a few used ones are kept.
  std::vector<std::string> spare_bodies_;
  std::vector<std::string> spare_chunks_;
};

}  // namespace ladder::client
