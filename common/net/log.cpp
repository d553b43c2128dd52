#include "net/log.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

namespace ladder {
namespace {

constexpr std::size_t max_waiting_log_bytes = 2 * 1024 * 1024;
// Waking a thread for each line would cost more than the request that the line describes.
constexpr std::chrono::milliseconds log_pause{5};
// At exit, the time for the last lines, and then for the count of those that were not written.
constexpr std::chrono::milliseconds last_lines_time{130};
constexpr std::chrono::milliseconds last_count_time{70};
// Where there is room for the count, the thread needs only a CPU, which may be busy.
constexpr std::chrono::milliseconds scheduling_time{2000};

std::size_t count_lines(std::string_view lines) {
  return std::ranges::count(lines, '\n');
}

// Up to PIPE_BUF bytes enter a pipe whole or not at all, so no line is cut or mixed with another's.
std::string_view take_whole_lines(std::string_view& lines) {
  const std::size_t last_end = lines.substr(0, PIPE_BUF).rfind('\n');
  const std::string_view taken = lines.substr(0, std::min<std::size_t>(last_end, PIPE_BUF - 1) + 1);
  lines.remove_prefix(taken.size());
  return taken;
}

// Returns what an error kept it from writing.
std::string_view write_to_standard_error(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(STDERR_FILENO, bytes.data(), bytes.size());
    if (written > 0) {
      bytes.remove_prefix(written);
    } else if (written < 0 && errno == EAGAIN) {  // Another program has set O_NONBLOCK.
      pollfd room{.fd = STDERR_FILENO, .events = POLLOUT};
      ::poll(&room, 1, -1);
    } else if (written == 0 || errno != EINTR) {
      break;
    }
  }
  return bytes;
}

// Whether a short write would return at once, if only with an error. In a pipe, POLLOUT means room
// for PIPE_BUF bytes. Half of that is kept for the count of dropped lines.
bool has_room_for(std::string_view lines) {
  pollfd room{.fd = STDERR_FILENO, .events = POLLOUT};
  return lines.size() <= PIPE_BUF / 2 && ::poll(&room, 1, 0) > 0;
}

// Makes room for the last count in a full pipe, whose reader may look at it after we have gone.
bool enlarge_pipe() {
  const int bytes = ::fcntl(STDERR_FILENO, F_GETPIPE_SZ);
  return bytes > 0 && ::fcntl(STDERR_FILENO, F_SETPIPE_SZ, bytes + 2L * PIPE_BUF) > 0;
}

class Log {
 public:
  void write(std::string_view lines) {
    const std::lock_guard lock(mutex_);
    if (!in_background_ && (may_wait_ || has_room_for(lines))) return write_now(lines);
    if (waiting_.size() >= max_waiting_log_bytes) {
      overflowed_ += count_lines(lines);
      return;
    }
    if (waiting_.empty()) has_work_.notify_one();
    try {
      if (!in_background_) start_thread();
      waiting_ += lines;
    } catch (const std::exception&) {  // There is no memory, or no thread.
      (in_background_ ? overflowed_ : dropped_) += count_lines(lines);
    }
  }

  void stop_waiting(BackgroundLog::Lines expected) {
    const std::lock_guard lock(mutex_);
    may_wait_ = false;
    if (expected == BackgroundLog::Lines::many) start_thread();
  }

  void finish() {
    std::unique_lock lock(mutex_);
    may_wait_ = true;
    if (!in_background_) {
      if (has_room_for("")) report_dropped();
      return;
    }
    finishing_ = true;
    has_work_.notify_one();
    if (!has_ended_.wait_for(lock, last_lines_time, [this] { return !in_background_; })) {
      out_of_time_ = true;
      const auto time = enlarge_pipe() ? scheduling_time : last_count_time;
      has_ended_.wait_for(lock, time, [this] { return !in_background_; });
    }
    // A thread that is still blocked in write() ends with the process.
    if (thread_.joinable()) in_background_ ? thread_.detach() : thread_.join();
  }

 private:
  void start_thread() {
    thread_ = std::thread([this] { run(); });
    in_background_ = true;
  }

  void run() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);

    std::unique_lock lock(mutex_);
    while (!finishing_ || !waiting_.empty()) {
      has_work_.wait(lock, [this] { return finishing_ || !waiting_.empty(); });
      const std::string lines = std::exchange(waiting_, {});
      const std::size_t overflowed = std::exchange(overflowed_, 0);
      const bool pause = !finishing_ && lines.size() < max_waiting_log_bytes / 16;
      lock.unlock();
      write_now(lines);
      dropped_ += overflowed;
      report_dropped();
      if (pause) std::this_thread::sleep_for(log_pause);
      lock.lock();
    }
    in_background_ = false;
    has_ended_.notify_all();
  }

  void write_now(std::string_view lines) {
    report_dropped();
    while (!lines.empty() && !out_of_time_) {
      dropped_ += count_lines(write_to_standard_error(take_whole_lines(lines)));
    }
    dropped_ += count_lines(lines);
  }

  void report_dropped() {
    if (dropped_ == 0) return;
    std::array<char, NAME_MAX + 128> line{};
    std::snprintf(line.data(), line.size(),
                  "%.255s: %zu log lines were dropped, as standard error did not take them\n",
                  program_invocation_short_name, dropped_);
    if (write_to_standard_error(line.data()).empty()) dropped_ = 0;
  }

  std::thread thread_;
  std::atomic<bool> out_of_time_ = false;
  std::size_t dropped_ = 0;  // and not yet reported; the thread's own while it runs

  std::mutex mutex_;  // guards the rest
  std::condition_variable has_work_;
  std::condition_variable has_ended_;
  std::string waiting_;
  std::size_t overflowed_ = 0;  // lines that came after those waiting, and found no room
  bool may_wait_ = true;        // for the reader of standard error, in the thread that logs
  bool in_background_ = false;
  bool finishing_ = false;
};

// It is never destroyed, because its thread may outlive main().
Log& the_log() {
  static Log& log = *new Log;
  return log;
}

}  // namespace

void write_log(std::string_view lines) {
  the_log().write(lines);
}

void finish_log() {
  the_log().finish();
}

BackgroundLog::BackgroundLog(Lines expected) {
  std::signal(SIGXFSZ, SIG_IGN);  // It would kill us when a log file reaches `ulimit -f`.
  // A file has no reader to wait for. Written at once, it has every line even after a crash.
  struct stat about {};
  if (::fstat(STDERR_FILENO, &about) == 0 && S_ISREG(about.st_mode)) return;
  try {
    the_log().stop_waiting(expected);
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), "cannot start the log's thread; raise `ulimit -u`");
  }
}

BackgroundLog::~BackgroundLog() {
  finish_log();
}

}  // namespace ladder
