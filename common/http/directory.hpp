#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "http/file_source.hpp"
#include "net/clock.hpp"
#include "net/fd.hpp"

namespace ladder::http {

/// The files beneath one folder. A file costs one openat2(), one fstat() and one close(). Its
/// descriptor is read-only and has O_NONBLOCK set.
class Directory final : public FileSource {
 public:
  /// Notices within `reopen_interval` if another folder takes the root's place. Throws UsageError
  /// if `root` is not a readable folder, and Unavailable if openat2() cannot be used.
  explicit Directory(std::string root, Duration reopen_interval = std::chrono::milliseconds(500));

  Lookup open(std::string_view path) override;

 private:
  void follow_root();

  const std::string root_name_;
  const Duration reopen_interval_;
  const Fd root_;
  std::atomic<TimePoint> reopen_at_;
};

/// Whether an open file still has the File::version that a Directory gave it.
bool has_version(int file, std::uint64_t version);

}  // namespace ladder::http
