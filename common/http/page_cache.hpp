#pragma once

/// \file
/// Ways to use a file that never wait for a disk, so that an event loop may call them.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "net/fd.hpp"

namespace ladder::http {

/// Fills `bytes` from `offset` of the file, if all of that part is in the page cache. False if some
/// of it is not, if the file is shorter, or if the kernel will not say.
bool read_if_in_memory(int file, std::uint64_t offset, std::span<char> bytes);

/// An open file whose pages the kernel must keep in memory, for as long as this object lives.
class LockedFile {
 public:
  /// The first `size` bytes must be in the page cache, or this waits for them. Gives null if they
  /// cannot be locked, as when `ulimit -l` is reached, or if the process has as many LockedFiles as
  /// descriptors_for_caches() allows.
  static std::unique_ptr<LockedFile> lock(Fd file, std::size_t size);

  LockedFile(const LockedFile&) = delete;
  LockedFile& operator=(const LockedFile&) = delete;
  ~LockedFile();

  int fd() const { return file_.get(); }

 private:
  LockedFile(Fd file, std::size_t size);

  Fd file_;
  std::size_t size_;
  void* mapping_;
};

}  // namespace ladder::http
