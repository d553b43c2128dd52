#pragma once

#include <cstdint>

#include "net/fd.hpp"

namespace ladder::uring {

/// A number of the caller's choice that comes back with a request's completion. Each Handler has
/// its own tags, and may give one tag to several requests.
using Tag = std::uint64_t;

enum class Operation { accept, connect, read, write, receive, send, poll, close, timeout, cancel };

/// The end of one request.
struct Completion {
  Operation operation;
  Tag tag;
  /// What the system call would have returned, or minus its errno.
  int result;
  /// The new socket of a successful accept. It is closed unless the Handler moves it out.
  Fd socket;
};

}  // namespace ladder::uring
