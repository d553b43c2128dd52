#include "http/backlog.hpp"

#include <array>
#include <utility>

namespace ladder::http {
namespace {

constexpr std::size_t max_spare_bytes = 64 * 1024;

struct Spares {
  std::array<std::vector<char>, 16> buffers;
  std::size_t count = 0;
};

thread_local Spares spares;

}  // namespace

void Backlog::append(std::string_view bytes) {
  if (bytes.empty()) return;
  if (empty() && spares.count > 0) bytes_ = std::move(spares.buffers[--spares.count]);
  // Closing the gap only when it is half the buffer moves each byte once at most, on average.
  if (start_ > bytes_.size() / 2) {
    bytes_.erase(bytes_.begin(), bytes_.begin() + std::exchange(start_, 0));
  }
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
}

void Backlog::keep_last(std::size_t count) {
  start_ = bytes_.size() - count;
  if (count > 0 || empty()) return;

  start_ = 0;
  std::vector<char> buffer = std::exchange(bytes_, {});
  buffer.clear();
  if (spares.count < spares.buffers.size() && buffer.capacity() <= max_spare_bytes) {
    spares.buffers[spares.count++] = std::move(buffer);
  }
}

}  // namespace ladder::http
