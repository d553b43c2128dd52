#pragma once

#include <cstddef>
#include <ladder/net/session.hpp>
#include <map>
#include <mutex>
#include <string>
#include <utility>

/// The most text that waits for one member. Lines that do not fit are skipped, for that member
/// only.
inline constexpr std::size_t max_waiting_bytes = 64 * 1024;

/// Passes each line to the other members. Any thread may use it.
class Room {
 public:
  /// False if the name is taken.
  bool join(const std::string& name, const ladder::Waker& waker) {
    const std::lock_guard lock(mutex_);
    if (members_.contains(name)) return false;
    tell_others(name, "* " + name + " has joined\n");
    members_[name].waker = waker;
    return true;
  }

  /// Once this returns, the member's Waker is not running and is never called again.
  void leave(const std::string& name) {
    const std::lock_guard lock(mutex_);
    members_.erase(name);
    try {
      tell_others(name, "* " + name + " has left\n");
    } catch (const std::bad_alloc&) {
      return;  // A destructor calls us, so we must not throw.
    }
  }

  void say(const std::string& name, const std::string& text) {
    const std::lock_guard lock(mutex_);
    tell_others(name, name + ": " + text + "\n");
  }

  /// The lines that have come for a member since the last call.
  std::string take_lines(const std::string& name) {
    const std::lock_guard lock(mutex_);
    Member& member = members_.at(name);
    if (member.skipped > 0) {
      member.lines += "* you missed " + std::to_string(member.skipped) + " lines\n";
      member.skipped = 0;
    }
    return std::exchange(member.lines, {});
  }

 private:
  struct Member {
    ladder::Waker waker;
    std::string lines;
    std::size_t skipped = 0;
  };

  // This runs on the speaker's thread, so it must not touch another member's Session. It leaves the
  // line here, and the Waker has that member's stage call plan(), on the right thread.
  void tell_others(const std::string& speaker, const std::string& line) {
    for (auto& [name, member] : members_) {
      if (name == speaker) continue;
      if (member.skipped > 0 || member.lines.size() + line.size() > max_waiting_bytes) {
        ++member.skipped;
        continue;
      }
      const bool was_empty = member.lines.empty();
      member.lines += line;
      if (was_empty) member.waker();  // One wake-up is enough until it has taken its lines.
    }
  }

  std::mutex mutex_;
  std::map<std::string, Member> members_;
};
