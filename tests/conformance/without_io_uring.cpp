// Runs a command on what looks like a system that blocks io_uring, as Docker does.

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

#include "harness/seccomp.hpp"

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: without-io-uring COMMAND [ARGUMENT...]\n", stderr);
    return 2;
  }
  if (!ladder::conformance::CallFilter({SYS_io_uring_setup}).install()) {
    std::perror("without-io-uring: cannot install a seccomp filter");
    return 1;
  }
  ::execvp(argv[1], argv + 1);
  std::perror(argv[1]);
  return 127;
}
