#include "http/file_cache.hpp"

#include <string>

#include "http/directory.hpp"
#include "http/handler.hpp"
#include "http/page_cache.hpp"
#include "net/spare_memory.hpp"

namespace ladder::http {
namespace {

// What an entry costs besides its path and contents: its head, its record and its place in the map.
constexpr std::size_t bookkeeping_bytes = 512;

// Only a request drops old entries. So a cache that took the memory that is needed to accept a
// client would keep it for ever. To look costs system calls, so we do it once for each step.
bool may_grow(std::size_t from_bytes, std::size_t to_bytes) {
  constexpr std::size_t step_bytes = 256 * 1024;
  constexpr std::size_t spare_bytes_to_cache = std::size_t{8} << 20;
  return from_bytes / step_bytes == to_bytes / step_bytes || has_spare_memory(spare_bytes_to_cache);
}

}  // namespace

struct FileCache::Entry {
  Entry(FileCache& owner, std::size_t cost_bytes) : cache(owner), cost(cost_bytes) {
    cache.used_ += cost;
  }
  Entry(const Entry&) = delete;
  ~Entry() {
    cache.used_ -= cost;
    if (locked_file) --cache.locked_files_;
  }

  FileCache& cache;
  std::size_t cost;
  std::string path;
  TimePoint expiry;
  std::unique_ptr<char[]> bytes;
  std::size_t size = 0;
  std::string head;
  Date modified;
  std::uint64_t version = 0;
  std::unique_ptr<LockedFile> locked_file;  // for sendfile(), if the file is large
};

Lookup FileCache::open(std::string_view path, TimePoint now) {
  drop_expired(now);
  std::shared_ptr<Entry> entry;
  if (const auto cached = by_path_.find(path); cached != by_path_.end()) {
    entry = cached->second;
  } else {
    Lookup found = source_.open(path);
    if (found.file.fd) entry = load(path, found.file, now);
    if (!entry) return found;
    keep_open_if_large(*entry, std::move(found.file.fd));
    by_path_.emplace(entry->path, entry);
    by_age_.push_back(entry.get());
  }
  File file{.bytes = {entry->bytes.get(), entry->size},
            .size = entry->size,
            .modified = entry->modified,
            .version = entry->version,
            .prepared_head = entry->head,
            .memory_file = memory_file_for(*entry)};
  file.owner = std::move(entry);
  return {Lookup::Kind::file, std::move(file)};
}

void FileCache::drop_expired(TimePoint now) {
  while (!by_age_.empty() && by_age_.front()->expiry <= now) {
    by_path_.erase(by_path_.find(by_age_.front()->path));
    by_age_.pop_front();
  }
}

std::shared_ptr<FileCache::Entry> FileCache::load(std::string_view path, const File& file,
                                                  TimePoint now) {
  if (file.size > max_file_bytes) return nullptr;
  const std::size_t cost = file.size + path.size() + bookkeeping_bytes;
  if (used_ + cost > capacity_ || !may_grow(used_, used_ + cost)) return nullptr;

  auto entry = std::make_shared<Entry>(*this, cost);
  entry->bytes = std::make_unique_for_overwrite<char[]>(file.size);
  // The stage reads a cold file in its own way, and a later request finds it in the page cache.
  if (!read_if_in_memory(file.fd.get(), 0, {entry->bytes.get(), file.size})) return nullptr;
  entry->size = file.size;
  entry->path = path;
  entry->expiry = now + lifetime;
  entry->head = prepare_head(path, file);
  entry->modified = file.modified;
  entry->version = file.version;
  return entry;
}

// sendfile() waits for the disk if a page is missing, so the pages are locked in memory. They count
// as the cache's, beside its own copy, which is for TLS and for the stages that have no sendfile().
void FileCache::keep_open_if_large(Entry& entry, Fd file) {
  if (entry.size <= small_file_bytes) return;
  if (locked_files_ == max_locked_files || used_ + entry.size > capacity_) return;

  entry.locked_file = LockedFile::lock(std::move(file), entry.size);
  if (!entry.locked_file) return;
  entry.cost += entry.size;
  used_ += entry.size;
  ++locked_files_;
}

// A file that was written again would send new bytes under the entry's old length and ETag. So we
// look each time, and after a change the entry's own copy is sent.
int FileCache::memory_file_for(const Entry& entry) {
  if (!entry.locked_file) return -1;
  const int file = entry.locked_file->fd();
  return has_version(file, entry.version) ? file : -1;
}

}  // namespace ladder::http
