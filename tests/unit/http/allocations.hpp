#pragma once

#include <cstddef>

namespace ladder::http {

/// How many heap allocations the calling thread has made.
std::size_t allocations();

}  // namespace ladder::http
