#pragma once

#include <cstdio>
#include <cstdlib>

// Much of a starter is unused until you write the rest. When a file is finished, remove its
// #include of this header, and you have these warnings back.
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-function"
#ifdef __clang__
#pragma GCC diagnostic ignored "-Wunused-const-variable"
#pragma GCC diagnostic ignored "-Wunused-private-field"
#endif

/// Stands for the body of a function that is yours to write. It ends the program, whichever thread
/// calls it.
[[noreturn]] inline void not_written(const char* function) {
  std::fprintf(stderr, "%s is not written yet\n", function);
  std::_Exit(1);
}
