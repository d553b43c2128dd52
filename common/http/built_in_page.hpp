#pragma once

#include <string_view>

#include "http/file_source.hpp"

namespace ladder::http {

/// A site whose only file is an index.html of 101 bytes. Serving it touches no file system, so a
/// benchmark of it measures only how a stage waits.
class BuiltInPage final : public FileSource {
 public:
  Lookup open(std::string_view path) override;
};

}  // namespace ladder::http
