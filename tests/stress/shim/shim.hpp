#pragma once

#include <dlfcn.h>

#include "board.hpp"

/// The function that the shim's own of this name hides.
#define REAL(name)                                                                         \
  ([] {                                                                                    \
    static const auto real = reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name)); \
    return real;                                                                           \
  }())

namespace ladder::stress {

Board& board();

/// Decides whether the fault happens now, and counts it if so.
bool strikes(Fault& fault);
/// `size`, or if the fault strikes, a smaller number that is at least 1.
std::size_t shortened(std::size_t size, Fault& fault);
bool is_socket(int fd);

}  // namespace ladder::stress
