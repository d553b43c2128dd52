#pragma once

#include <unistd.h>

#include <utility>

namespace ladder {

/// Owns one file descriptor and closes it.
class Fd {
 public:
  Fd() = default;
  /// Takes over `fd`. A negative value, as a failed call returns, makes an empty Fd.
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

  /// Gives the descriptor to the caller, who must close it.
  int release() { return std::exchange(fd_, -1); }

  void reset(int fd = -1) {
    // Linux frees the number even when close() fails, so a retry could close someone else's.
    if (fd_ >= 0) ::close(fd_);
    fd_ = fd;
  }

 private:
  int fd_ = -1;
};

}  // namespace ladder
