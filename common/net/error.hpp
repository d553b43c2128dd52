#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace ladder {

/// The command line asks for something impossible. The program exits with status 2.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The system lacks or blocks an I/O mechanism. The program exits with status 69.
struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The text for an errno value. Any thread may call it.
std::string error_text(int error);

/// Returns `result`, or throws std::system_error from errno if it is negative. For calls whose
/// failure ends the program; an error on one connection never does.
int check(int result, std::string_view what);

}  // namespace ladder
