#pragma once

#include <cstdlib>
#include <string_view>

namespace ladder::test {

/// With CI=true, a mechanism that is unavailable fails its tests. For a user it skips them.
inline bool in_ci() {
  const char* const value = std::getenv("CI");
  return value != nullptr && std::string_view(value) == "true";
}

}  // namespace ladder::test
