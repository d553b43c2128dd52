#pragma once

#include <charconv>
#include <chrono>
#include <ctime>
#include <optional>
#include <string_view>
#include <thread>

// What one request asks for: "compute 1ms" or "block 250us".
struct Task {
  bool blocks = false;
  std::chrono::microseconds length{};
};

constexpr std::chrono::seconds longest_task(1);

inline std::optional<Task> parse_task(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  const bool blocks = line.starts_with("block ");
  if (!blocks && !line.starts_with("compute ")) return std::nullopt;
  line.remove_prefix(line.find(' ') + 1);

  unsigned number = 0;
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), number);
  const std::string_view unit = line.substr(static_cast<std::size_t>(end - line.data()));
  if (error != std::errc{} || (unit != "ms" && unit != "us")) return std::nullopt;
  const std::chrono::microseconds length =
      std::chrono::microseconds(unit == "ms" ? 1000 : 1) * number;
  if (length > longest_task) return std::nullopt;
  return Task{blocks, length};
}

inline std::chrono::nanoseconds cpu_time_of_this_thread() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Computing counts the thread's CPU time, so two tasks that share a core take twice as long, as
// real work does. Blocking stands for a call to a database or a disk, and takes no CPU time.
inline void perform(const Task& task) {
  if (task.blocks) {
    std::this_thread::sleep_for(task.length);
    return;
  }
  const std::chrono::nanoseconds end = cpu_time_of_this_thread() + task.length;
  while (cpu_time_of_this_thread() < end) {
  }
}
