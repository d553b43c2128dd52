#include "http/directory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <functional>
#include <utility>

#include "net/error.hpp"

namespace ladder::http {
namespace {

using Kind = Lookup::Kind;

// With RESOLVE_BENEATH the kernel refuses to leave `root` while it walks the path. A check of our
// own, made before the open, could be outrun by someone who swaps in a symbolic link.
Fd open_beneath(const Fd& root, const char* path, int flags) {
  open_how how{};
  how.flags = static_cast<std::uint64_t>(flags | O_CLOEXEC);
  how.resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS;
  // EAGAIN: a rename somewhere in the system left the kernel unsure of a `..` in a link.
  for (int tries_left = 8;; --tries_left) {
    const long fd = ::syscall(SYS_openat2, root.get(), path, &how, sizeof how);
    if (fd >= 0 || (errno != EAGAIN && errno != EINTR) || tries_left == 1) {
      return Fd(static_cast<int>(fd));
    }
  }
}

Kind kind_of_failure(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
    case ENAMETOOLONG:
      return Kind::missing;
    case EACCES:
    case EPERM:
    case EXDEV:  // A link leads out of the root, or is absolute.
    case ELOOP:
    case ENXIO:  // A socket, or a device without a driver.
    case ENODEV:
      return Kind::forbidden;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case EAGAIN:
    case EINTR:
      return Kind::busy;
    default:
      return Kind::failed;
  }
}

// A program can set a file's mtime to anything, and reproducible builds give every version the
// same one. Only the kernel sets the ctime, and it does so at every change.
Date last_change(const struct stat& about) {
  return Date(std::chrono::seconds(std::max(about.st_mtim.tv_sec, about.st_ctim.tv_sec)));
}

// Files made in one tick of the kernel's clock have the same times, so the inode and size count
// too.
std::uint64_t version_of(const struct stat& about) {
  const std::int64_t facts[] = {static_cast<std::int64_t>(about.st_ino),
                                about.st_size,
                                about.st_ctim.tv_sec,
                                about.st_ctim.tv_nsec,
                                about.st_mtim.tv_sec,
                                about.st_mtim.tv_nsec};
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(facts), sizeof facts});
}

Fd open_folder(const std::string& name) {
  return Fd(::open(name.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

Fd open_root(const std::string& name) {
  Fd root = open_folder(name);
  // Looking up "." needs the right to search the folder, as every request will.
  if (!root || !Fd(::openat(root.get(), ".", O_PATH | O_CLOEXEC))) {
    const std::string cause = error_text(errno);
    throw UsageError(
        fmt::format("cannot serve '{}': {}; give --root a folder that you can read", name, cause));
  }
  if (!open_beneath(root, ".", O_PATH)) {
    if (kind_of_failure(errno) == Kind::busy) check(-1, "cannot open the root");
    throw Unavailable(fmt::format(
        "openat2, which keeps requests inside --root, is missing or blocked ({}); use Linux 5.6 or "
        "later, and allow the call in any seccomp profile",
        error_text(errno)));
  }
  return root;
}

}  // namespace

bool has_version(int file, std::uint64_t version) {
  struct stat about;
  return ::fstat(file, &about) == 0 && version_of(about) == version;
}

Directory::Directory(std::string root, Duration reopen_interval)
    : root_name_(std::move(root)),
      reopen_interval_(reopen_interval),
      root_(open_root(root_name_)),
      reopen_at_(Clock::now() + reopen_interval) {}

Lookup Directory::open(std::string_view path) {
  follow_root();
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  Fd fd = open_beneath(root_, path.data(), O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!fd) {
    const int error = errno;
    // A folder that we may not list can still have an index.html that we may read.
    if (error == EACCES && open_beneath(root_, path.data(), O_PATH | O_DIRECTORY)) {
      return {Kind::folder};
    }
    return {kind_of_failure(error)};
  }

  struct stat about;
  if (::fstat(fd.get(), &about) < 0) return {kind_of_failure(errno)};
  if (S_ISDIR(about.st_mode)) return {Kind::folder};
  if (!S_ISREG(about.st_mode)) return {Kind::forbidden};
  return {Kind::file,
          {.fd = std::move(fd),
           .size = static_cast<std::uint64_t>(about.st_size),
           .modified = last_change(about),
           .version = version_of(about)}};
}

// A site generator deletes its output folder and makes a new one, and our descriptor would stay
// with the old. dup3() repoints it in one step, so other threads can go on using the number.
void Directory::follow_root() {
  const TimePoint now = Clock::now();
  TimePoint due = reopen_at_.load();
  if (now < due || !reopen_at_.compare_exchange_strong(due, now + reopen_interval_)) return;
  if (const Fd fresh = open_folder(root_name_)) ::dup3(fresh.get(), root_.get(), O_CLOEXEC);
}

}  // namespace ladder::http
