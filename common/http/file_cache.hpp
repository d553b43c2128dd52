#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "http/file_source.hpp"
#include "net/clock.hpp"

namespace ladder::http {

/// Keeps small files in memory, each with the start of its reply, so that a request for one makes
/// no system call. Unlike other sources it is for one thread, and it must outlive its Files.
///
/// An entry is never checked against the disk: it is dropped after `lifetime`, and read again when
/// next asked for. So no change is missed, and entries leave in the order they came. While the
/// cache is full, other files pass through it, and a site that is too large cannot make it thrash.
class FileCache final : public FileSource {
 public:
  /// With the half second that a Directory takes to notice a new root, this is under a second.
  static constexpr Duration lifetime = std::chrono::milliseconds(400);
  static constexpr std::size_t max_file_bytes = 1024 * 1024;
  /// A larger entry also gets a File::memory_file, once it has been asked for this often. Making
  /// one costs as much as several sends, and each takes a descriptor, so there are only a few.
  /// All caches together also keep within descriptors_for_caches().
  static constexpr std::size_t small_file_bytes = 64 * 1024;
  static constexpr std::size_t requests_for_memory_file = 8;
  static constexpr std::size_t max_memory_files = 16;

  FileCache(FileSource& source, std::size_t capacity_bytes)
      : source_(source), capacity_(capacity_bytes) {}

  Lookup open(std::string_view path) override { return open(path, Clock::now()); }
  Lookup open(std::string_view path, TimePoint now);

  /// The memory in use. It includes dropped entries that a slow client is still being sent.
  std::size_t used_bytes() const { return used_; }

 private:
  struct Entry;

  void drop_expired(TimePoint now);
  std::shared_ptr<Entry> load(std::string_view path, const File& file, TimePoint now);
  int memory_file_for(Entry& entry);

  FileSource& source_;
  const std::size_t capacity_;
  std::size_t used_ = 0;
  std::size_t memory_files_ = 0;
  std::deque<const Entry*> by_age_;
  std::unordered_map<std::string_view, std::shared_ptr<Entry>> by_path_;
};

}  // namespace ladder::http
