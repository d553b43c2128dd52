#pragma once

#include <fmt/format.h>

#include <optional>
#include <string_view>

#include "http/head_parser.hpp"
#include "http/status.hpp"

namespace ladder::http {

/// A request's target, as the name of a file. It is large, and meant for the stack.
class Target {
 public:
  /// Takes `/path?query` or `http://host/path?query`, which must outlive it. Call it once.
  std::optional<Refusal> parse(std::string_view target);

  /// Relative to the root, decoded once, and without empty, `.` or `..` segments. For a target that
  /// names a folder it is the folder's index.html. A NUL follows it.
  std::string_view path() const { return {path_.data(), path_.size() - 1}; }
  /// Whether the target ends in a slash or a dot segment.
  bool names_folder() const { return names_folder_; }

  /// Where to send a client that left off a folder's slash: a path on this server, and the query.
  void write_folder_location(fmt::appender out) const;

 private:
  std::optional<Refusal> decode(std::string_view path);
  std::optional<Refusal> remove_dot_segments();

  fmt::basic_memory_buffer<char, max_target_bytes + 16> path_;
  std::string_view query_;
  bool names_folder_ = false;
};

}  // namespace ladder::http
