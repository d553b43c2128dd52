#include "http/file_cache.hpp"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <string>

#include "http/handler.hpp"
#include "net/cache_descriptors.hpp"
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

// The limit on descriptors is the process's, so the caches of all threads share one count.
std::atomic<std::size_t> all_memory_files = 0;

// Gives none if the caches have all that they may. Whoever closes one lowers the count.
Fd make_memory_file(std::string_view bytes) {
  if (++all_memory_files <= descriptors_for_caches()) {
    Fd file(::memfd_create("cached file", MFD_CLOEXEC));
    if (file && ::write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes)) return file;
  }
  --all_memory_files;
  return {};
}

// RWF_NOWAIT reads only what is in the page cache, so a cold file cannot stall the caller's loop.
// The stage reads such a file in its own way, and the next request finds it warm.
bool read_without_waiting(const File& file, char* bytes) {
  const iovec all{bytes, static_cast<std::size_t>(file.size)};
  ssize_t got = ::preadv2(file.fd.get(), &all, 1, 0, RWF_NOWAIT);
  // tmpfs, for one, does not know the flag. On a file system like that, this read can block.
  if (got < 0 && errno == EOPNOTSUPP) got = ::preadv2(file.fd.get(), &all, 1, 0, 0);
  return got == static_cast<ssize_t>(file.size);
}

}  // namespace

struct FileCache::Entry {
  Entry(FileCache& owner, std::size_t cost_bytes) : cache(owner), cost(cost_bytes) {
    cache.used_ += cost;
  }
  Entry(const Entry&) = delete;
  ~Entry() {
    cache.used_ -= cost;
    if (!memory_file) return;
    memory_file.reset();
    --cache.memory_files_;
    --all_memory_files;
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
  std::size_t requests = 0;
  Fd memory_file;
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
  if (!read_without_waiting(file, entry->bytes.get())) return nullptr;
  entry->size = file.size;
  entry->path = path;
  entry->expiry = now + lifetime;
  entry->head = prepare_head(path, file);
  entry->modified = file.modified;
  entry->version = file.version;
  return entry;
}

// The file on the disk would not do: its pages may leave the page cache, and it may change. The
// kernel keeps the pages of this one for as long as a socket needs them, even after it is closed.
int FileCache::memory_file_for(Entry& entry) {
  const bool wanted = ++entry.requests == requests_for_memory_file && entry.size > small_file_bytes;
  if (wanted && memory_files_ < max_memory_files && used_ + entry.size <= capacity_) {
    entry.memory_file = make_memory_file({entry.bytes.get(), entry.size});
    if (!entry.memory_file) return -1;
    entry.cost += entry.size;
    used_ += entry.size;
    ++memory_files_;
  }
  return entry.memory_file.get();
}

}  // namespace ladder::http
