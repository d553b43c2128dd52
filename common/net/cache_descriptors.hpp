#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cstddef>

namespace ladder {

/// The most descriptors that all the caches of this process may keep open. A server with a cache
/// sets that many aside, so they take no connection's room.
inline std::size_t descriptors_for_caches() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::min<rlim_t>(limit.rlim_cur / 16, 1024);
}

}  // namespace ladder
