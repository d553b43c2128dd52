#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "http/date.hpp"
#include "net/fd.hpp"

namespace ladder::http {

/// An opened file: either a descriptor, or bytes in memory. It may move between threads.
struct File {
  Fd fd;
  std::string_view bytes;             ///< The contents, if there is no descriptor.
  std::shared_ptr<const void> owner;  ///< Keeps `bytes` alive, unless they outlive every Session.
  std::uint64_t size = 0;
  Date modified;
  std::uint64_t version = 0;  ///< Differs whenever the contents may, even within one second.
  /// If not empty, what prepare_head() gave for this file. `owner` keeps it.
  std::string_view prepared_head;
  /// If not -1, a file that holds `bytes` too, with its pages in memory. `owner` keeps it open.
  int memory_file = -1;
};

/// What a FileSource found at a path.
struct Lookup {
  enum class Kind {
    file,
    folder,
    missing,
    forbidden,  ///< Unreadable, outside the root, or not a regular file.
    busy,       ///< The system is short of something; it may work later.
    failed,
  };

  Kind kind = Kind::missing;
  File file;
};

/// Where the server's files come from.
class FileSource {
 public:
  virtual ~FileSource() = default;
  /// `path` is as Target::path() gives it: relative, clean, and followed by a NUL. Any thread may
  /// call it.
  virtual Lookup open(std::string_view path) = 0;
};

}  // namespace ladder::http
