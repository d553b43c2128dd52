#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "harness/subject.hpp"

namespace ladder::conformance {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;
inline constexpr std::size_t gib = 1024 * mib;

/// More than the kernel buffers for one connection, so a peer that does not read stalls the sender.
inline constexpr std::size_t overflowing_bytes = 8 * mib + 321;

/// Ends a test that cannot go on. GoogleTest prints the message.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Returns the result of a system call, or throws std::system_error if it is negative.
int checked(long result, const char* call);

/// Asks until `condition` holds, for a change that no descriptor announces. Throws a Failure that
/// names the `awaited` change once the suite's patience is spent.
void wait_until(const std::string& awaited, const std::function<bool()>& condition);

/// Bytes that differ by position and by `seed`, so that a gap, a repeat or a mix-up shows.
std::string pattern(std::size_t size, std::uint64_t seed = 0);

std::string repeated(std::string_view text, std::size_t times);
bool contains(std::string_view text, std::string_view part);

/// `bytes` quoted and escaped, without their middle if they are long.
std::string printable(std::string_view bytes);

/// Where and how two strings of bytes differ, in words.
std::string difference(std::string_view got, std::string_view expected);

/// The whole file, or nothing if it has gone.
std::string read_file(const std::filesystem::path& path);

/// Owns a new, empty folder, and removes it with all that it holds.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// What the current test has done, to be printed if it fails. Any thread may use it.
namespace transcript {

/// Adds a line. Bytes that follow others under the same `event` join their line.
void record(const std::string& event, std::string_view bytes = {});

/// Returns the first and the last lines, and starts afresh.
std::string take();

}  // namespace transcript
}  // namespace ladder::conformance
