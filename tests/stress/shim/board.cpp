// Joins a server to its test's Board, and keeps count of the server's heap and threads.

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "shim.hpp"

namespace ladder::stress {
namespace {

// Other libraries make calls as they load, perhaps before attach() has run.
constinit Board blank_board{};
constinit Board* current_board = &blank_board;

std::uint64_t roll() {
  std::uint64_t word = ++board().dice * 0x9e3779b97f4a7c15;
  word = (word ^ word >> 32) * 0x9e3779b97f4a7c15;
  return word >> 24;
}

// Resident memory cannot show a small leak, because malloc keeps what is freed.
void* report_heap(void* /*nothing*/) {
  while (TEMP_FAILURE_RETRY(::sem_wait(&board().heap_wanted)) == 0) {
    const struct mallinfo2 heap = ::mallinfo2();
    board().heap_bytes = std::max<std::size_t>(heap.uordblks + heap.hblkhd, 1);
  }
  return nullptr;
}

[[gnu::constructor]] void attach() {
  const char* const path = std::getenv(board_variable);
  const int file = path == nullptr ? -1 : ::open(path, O_RDWR | O_CLOEXEC);
  void* const memory = ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) {
    std::perror(board_variable);
    ::_exit(1);
  }
  ::close(file);
  current_board = static_cast<Board*>(memory);
  pthread_t reporter{};
  if (REAL(pthread_create)(&reporter, nullptr, report_heap, nullptr) == 0) {
    ::pthread_detach(reporter);
  }
}

struct Start {
  void* (*body)(void*);
  void* argument;
};

void* run_counted(void* record) {
  const Start start = *static_cast<Start*>(record);
  delete static_cast<Start*>(record);
  void* const result = start.body(start.argument);
  --board().threads;
  return result;
}

}  // namespace

Board& board() {
  return *current_board;
}

bool strikes(Fault& fault) {
  if (fault.percent == 0 || roll() % 100 >= fault.percent) return false;
  ++fault.fired;
  return true;
}

std::size_t shortened(std::size_t size, Fault& fault) {
  if (size < 2 || !strikes(fault)) return size;
  // As often a few bytes as a few thousand, so that heads are cut as well as bodies.
  return 1 + roll() % std::min(size - 1, std::size_t{2} << roll() % 16);
}

bool is_socket(int fd) {
  struct stat about;
  return ::fstat(fd, &about) == 0 && S_ISSOCK(about.st_mode);
}

// The real limit, RLIMIT_NPROC, counts all of a user's programs together, and does not bind root.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*body)(void*), void* argument) noexcept {
  int error = EAGAIN;
  if (++board().threads <= board().thread_limit) {
    auto* const start = new Start{body, argument};  // NOLINT(bugprone-unhandled-exception-at-new)
    error = REAL(pthread_create)(thread, attributes, run_counted, start);
    if (error == 0) return 0;
    delete start;
  }
  --board().threads;
  ++board().refused_threads;
  return error;
}

}  // namespace ladder::stress
