#include "http/backlog.hpp"

#include <pthread.h>

#include <array>
#include <new>
#include <utility>

namespace ladder::http {
namespace {

constexpr std::size_t max_spare_bytes = 64 * 1024;

struct Spares {
  std::array<std::vector<char>, 16> buffers;
  std::size_t count = 0;
};

// Only a pointer: glibc allocates to register a thread_local's destructor, and aborts if it cannot.
// The destructor of a key frees it instead.
thread_local Spares* spares = nullptr;

void make_spares() {
  static pthread_key_t key;
  static const int error =
      ::pthread_key_create(&key, [](void* /*made*/) { delete std::exchange(spares, nullptr); });
  if (error != 0) return;
  spares = new (std::nothrow) Spares;
  ::pthread_setspecific(key, spares);
}

std::vector<char> take_spare() {
  if (spares == nullptr || spares->count == 0) return {};
  return std::move(spares->buffers[--spares->count]);
}

void keep_spare(std::vector<char> buffer) {
  if (spares == nullptr) make_spares();
  if (spares == nullptr || spares->count == spares->buffers.size()) return;
  spares->buffers[spares->count++] = std::move(buffer);
}

}  // namespace

void Backlog::append(std::string_view bytes) {
  if (!bytes.empty()) bytes.copy(extend(bytes.size()).data(), bytes.size());
}

std::span<char> Backlog::extend(std::size_t count) {
  if (empty()) bytes_ = take_spare();
  // Closing the gap only when it is half the buffer moves each byte once at most, on average.
  if (start_ > bytes_.size() / 2) {
    bytes_.erase(bytes_.begin(), bytes_.begin() + std::exchange(start_, 0));
  }
  bytes_.resize(bytes_.size() + count);
  return std::span(bytes_).last(count);
}

void Backlog::keep_first(std::size_t count) {
  if (count == 0) return keep_last(0);
  bytes_.resize(start_ + count);
}

void Backlog::keep_last(std::size_t count) {
  start_ = bytes_.size() - count;
  if (count > 0 || empty()) return;

  start_ = 0;
  std::vector<char> buffer = std::exchange(bytes_, {});
  buffer.clear();
  if (buffer.capacity() <= max_spare_bytes) keep_spare(std::move(buffer));
}

}  // namespace ladder::http
