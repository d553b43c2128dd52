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
/// An entry is dropped after `lifetime`, and read again when next asked for. So no change is missed
/// for longer than that, and entries leave in the order they came. While the cache is full, other
/// files pass through it, so a site that is too large cannot push out the entries that are in use.
class FileCache final : public FileSource {
 public:
  /// With the half second that a Directory takes to notice a new root, this is under a second.
  static constexpr Duration lifetime = std::chrono::milliseconds(400);
  static constexpr std::size_t max_file_bytes = 1024 * 1024;
  /// A larger file also stays open, as a File::memory_file. Each takes a descriptor, so there are
  /// only a few. All caches together also keep within descriptors_for_caches().
  static constexpr std::size_t small_file_bytes = 64 * 1024;
  static constexpr std::size_t max_locked_files = 16;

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
  void keep_open_if_large(Entry& entry, Fd file);
  static int memory_file_for(const Entry& entry);

  FileSource& source_;
  const std::size_t capacity_;
  std::size_t used_ = 0;
  std::size_t locked_files_ = 0;
  std::deque<const Entry*> by_age_;
  std::unordered_map<std::string_view, std::shared_ptr<Entry>> by_path_;
};

}  // namespace ladder::http
