#pragma once

#include <cstdint>
#include <string_view>

#include "http/status.hpp"

namespace ladder::http {

/// How to answer for a file that exists, and with which of its bytes.
struct Selection {
  Status status = Status::ok;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

/// Applies the value of a Range field to a file of `size` bytes: 206 for one range that reaches
/// into the file, 416 for one that does not or is malformed, and 200 with the whole file for
/// several ranges or a unit other than bytes.
Selection select_range(std::string_view value, std::uint64_t size);

}  // namespace ladder::http
