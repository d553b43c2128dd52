#pragma once

#include <string_view>

namespace ladder {

/// Writes whole lines to standard error. Any thread may call it. Lines that cannot be written are
/// counted, and the count is written when that becomes possible.
void write_log(std::string_view lines);

/// For a program that is about to call _Exit(): does what ~BackgroundLog() would have done.
void finish_log();

/// While one exists, write_log() does not wait for whoever reads standard error. Lines go to a
/// buffer of 2 MiB that a thread empties, and are dropped while that is full.
///
/// O_NONBLOCK would save the thread. But it belongs to the open file description, which the user's
/// shell shares, and the shell's own reads and writes would begin to fail.
///
/// A program makes one at most, before the threads that log, and destroys it after they have ended.
class BackgroundLog {
 public:
  enum class Lines {
    many,  ///< The thread starts now.
    few,   ///< A line is written at once if there is room. The thread starts when there is none.
  };

  explicit BackgroundLog(Lines expected);
  BackgroundLog(const BackgroundLog&) = delete;
  BackgroundLog& operator=(const BackgroundLog&) = delete;
  /// Waits 0.2 s at most for the reader to take the last lines.
  ~BackgroundLog();
};

}  // namespace ladder
