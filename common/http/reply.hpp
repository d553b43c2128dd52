#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "http/file_source.hpp"
#include "http/status.hpp"
#include "net/output.hpp"

namespace ladder::http {

/// One reply: first written, in the order of the functions below, then sent. It owns its text and
/// its file, and never moves, since a stage holds pointers into it. One thread at a time uses it.
class Reply {
 public:
  /// A reply to HEAD describes its body but does not send it.
  explicit Reply(bool head_only) : head_only_(head_only) {}
  Reply(const Reply&) = delete;
  Reply& operator=(const Reply&) = delete;

  /// Writes the status line and Cache-Control.
  void start(Status status);
  /// Starts a 200 reply with the text() that another had.
  void start_with(std::string_view head) { text_.append(head); }
  /// Neither part may hold a line end.
  void add_field(std::string_view name, std::string_view value);
  /// Makes the body a range of `file`, and adds Content-Length.
  void set_body(File file, std::uint64_t offset, std::uint64_t length);
  /// Makes the body the status and a sentence, and adds Content-Type and Content-Length. The
  /// sentence must outlive the reply.
  void set_explanation(std::string_view sentence);
  /// Adds Date and, unless `connection` is empty, Connection. From here on the text is fixed.
  void finish(std::string_view connection);

  std::string_view text() const { return {text_.data(), text_.size()}; }
  Status status() const { return status_; }
  /// How many bytes follow the head.
  std::uint64_t body_size() const;

  /// The head and the body together.
  std::uint64_t size() const { return text_.size() + length_; }
  /// Copies all of the reply into `bytes`, which has its size(). False if that might have to wait
  /// for a disk.
  bool copy_to(std::span<char> bytes) const;

  /// Adds what is still to be sent. There must be room() for three pieces.
  void add_to(Output& output) const;
  void sent(std::size_t bytes) { sent_ += bytes; }
  bool all_sent() const { return sent_ >= size(); }

 private:
  std::size_t explanation_size() const;

  // The head and any explanation. Only a long Location outgrows this and goes to the heap.
  fmt::basic_memory_buffer<char, 408> text_;
  std::string_view explanation_;
  File file_;
  std::uint64_t offset_ = 0;
  std::uint64_t length_ = 0;
  std::uint64_t sent_ = 0;
  Status status_ = Status::ok;
  bool head_only_;
};

}  // namespace ladder::http
