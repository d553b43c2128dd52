#pragma once

#include <cstddef>
#include <string>
#include <string_view>

/// With this many bytes unsent, a Pipe has no room. One more receive may still come.
inline constexpr std::size_t pipe_bytes = 64 * 1024;

/// The bytes on their way in one direction. It holds no memory while it is empty.
///
/// The kernel may read what front() gave until drop() reports it, so those bytes must not move. New
/// bytes therefore go into a second string, and the two change places when the first is sent.
class Pipe {
 public:
  void add(std::string_view bytes) { waiting_ += bytes; }
  /// No more bytes will be added.
  void end() { has_ended_ = true; }

  std::string_view front() {
    if (sending_.empty()) sending_.swap(waiting_);
    return std::string_view(sending_).substr(sent_);
  }

  void drop(std::size_t bytes) {
    sent_ += bytes;
    if (sent_ < sending_.size()) return;
    std::string().swap(sending_);  // clear() would keep the memory
    sent_ = 0;
  }

  bool is_empty() const { return size() == 0; }
  bool has_room() const { return size() < pipe_bytes; }
  bool has_ended() const { return has_ended_; }

 private:
  std::size_t size() const { return sending_.size() - sent_ + waiting_.size(); }

  std::string sending_;
  std::size_t sent_ = 0;
  std::string waiting_;
  bool has_ended_ = false;
};
