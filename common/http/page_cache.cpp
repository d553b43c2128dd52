#include "http/page_cache.hpp"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>

#include "net/cache_descriptors.hpp"

namespace ladder::http {
namespace {

constexpr std::size_t max_pages = 512;  // at least 2 MiB, which is more than any caller reads

// The limit on descriptors is the process's, so all threads share one count.
std::atomic<std::size_t> locked_files = 0;

// Asks mincore() about `count` pages, from the one that starts at `offset`.
bool has_pages(int file, std::uint64_t offset, std::size_t count) {
  std::array<unsigned char, max_pages> answers;
  if (count > max_pages) return false;
  const std::span pages(answers.data(), count);

  const std::size_t size = count * ::getpagesize();
  void* mapping = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file, static_cast<off_t>(offset));
  if (mapping == MAP_FAILED) return false;

  const bool answered = ::mincore(mapping, size, pages.data()) == 0;
  ::munmap(mapping, size);
  const auto is_in_memory = [](unsigned char flags) { return (flags & 1) != 0; };
  return answered && std::ranges::all_of(pages, is_in_memory);
}

bool is_in_page_cache(int file, std::uint64_t offset, std::size_t size) {
  // For a file that we neither own nor may write, mincore() says yes to every page. A page that
  // lies far beyond the end of any file shows whether it is doing that.
  constexpr std::uint64_t beyond_the_end = std::uint64_t{1} << 50;
  if (has_pages(file, beyond_the_end, 1)) return false;

  const std::size_t page_bytes = ::getpagesize();
  const std::uint64_t first = offset / page_bytes;
  const std::uint64_t last = (offset + size - 1) / page_bytes;
  return has_pages(file, first * page_bytes, last - first + 1);
}

}  // namespace

bool read_if_in_memory(int file, std::uint64_t offset, std::span<char> bytes) {
  if (bytes.empty()) return true;
  const iovec whole{bytes.data(), bytes.size()};
  const auto at = static_cast<off_t>(offset);

  // With RWF_NOWAIT, a read gives only what is in the page cache.
  ssize_t got = ::preadv2(file, &whole, 1, at, RWF_NOWAIT);
  // Some file systems refuse the flag, as tmpfs does. There we ask first, and then read.
  if (got < 0 && errno == EOPNOTSUPP && is_in_page_cache(file, offset, bytes.size())) {
    got = ::preadv2(file, &whole, 1, at, 0);
  }
  return got == std::ssize(bytes);
}

std::unique_ptr<LockedFile> LockedFile::lock(Fd file, std::size_t size) {
  std::unique_ptr<LockedFile> locked(new LockedFile(std::move(file), size));
  if (locked_files > descriptors_for_caches()) return nullptr;
  if (locked->mapping_ == MAP_FAILED || ::mlock(locked->mapping_, size) < 0) return nullptr;
  return locked;
}

// Nothing reads the mapping. It exists because mlock() takes an address.
LockedFile::LockedFile(Fd file, std::size_t size)
    : file_(std::move(file)),
      size_(size),
      mapping_(::mmap(nullptr, size, PROT_READ, MAP_SHARED | MAP_POPULATE, file_.get(), 0)) {
  ++locked_files;
}

LockedFile::~LockedFile() {
  if (mapping_ != MAP_FAILED) ::munmap(mapping_, size_);
  file_.reset();
  --locked_files;
}

}  // namespace ladder::http
