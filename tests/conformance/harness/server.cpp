#include "harness/server.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <thread>

namespace ladder::conformance {
namespace {

// A server that is not accepting, or not reading, looks again this often.
constexpr Seconds shortest_timer{0.1};
constexpr Seconds idle_spell{0.4};
// A thread that spins gets far more than this, even if it shares its core with a dozen others.
const Seconds idle_cpu = idle_spell / 40 * test::slowdown();

constexpr const char* sleeps_label = "\nvoluntary_ctxt_switches:";

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  return names;
}

}  // namespace

std::vector<std::string> server_command(const Flags& flags) {
  Flags all = flags;
  all.insert(subject.mode.begin(), subject.mode.end());
  // Each connection that an AIO context has room for counts against a system-wide limit.
  all.insert({{"--port", "0"}, {"--max-connections", "256"}});
  if (test::slowdown() > 1) {
    // The default of 30 s would end a connection that a test is still waiting for.
    const std::string seconds = std::to_string(30 * test::slowdown());
    all.emplace("--timeout", seconds);
    if (subject.protocol == "broker") all.emplace("--job-timeout", seconds);
  }
  std::vector<std::string> command{subject.program, subject.protocol};
  for (const auto& [name, value] : all) {
    command.push_back(name);
    if (!value.empty()) command.push_back(value);
  }
  return command;
}

std::size_t number_after(const std::string& text, const std::string& label, int base) {
  const std::size_t at = text.find(label);
  return at == std::string::npos ? 0 : std::strtoull(&text[at + label.size()], nullptr, base);
}

bool Server::wait_until_listening() {
  wait_until("the server prints and flushes its first line",
             [this] { return contains(standard_output(), "\n") || ended(); });
  const std::string output = standard_output();
  if (output.empty()) return false;

  const std::string line = output.substr(0, output.find('\n'));
  const std::string prefix = "listening on ";
  const std::size_t colon = line.rfind(':');
  if (!line.starts_with(prefix) || colon == std::string::npos) {
    throw Failure("expected 'listening on HOST:PORT' as the first line, got " + printable(line));
  }
  host_ = line.substr(prefix.size(), colon - prefix.size());
  if (host_.starts_with('[')) host_ = host_.substr(1, host_.size() - 2);
  port_ = line.substr(colon + 1);
  return true;
}

void Server::settle() const {
  // One pass over the threads can miss work that moves between them. Two that agree cannot. But in
  // an emulator the passes may take so long that one of the server's timers rings during each.
  wait_until("all the server's threads sleep", [this] {
    const auto began = Clock::now();
    const Activity first = activity();
    if (!first.asleep) return false;
    const Activity second = activity();
    const bool too_slow = test::slowdown() > 1 && Clock::now() - began > shortest_timer / 2;
    return too_slow ? second.asleep : first == second;
  });
}

// ThreadSanitizer puts a handler off until the thread's next call into the C library. liburing and
// libaio wait without one, so a signal that came just before the wait would never be handled.
void Server::ask_to_stop(int number) {
  if (!ended() && is_sanitized(*this)) settle();
  signal(number);
}

void Server::suspend() {
  signal(SIGSTOP);
  wait_until("all the server's threads stop", [this] {
    return std::ranges::all_of(threads(), [this](const std::string& thread) {
      return contains(proc("task/" + thread + "/status"), "State:\tT");
    });
  });
}

void Server::resume() {
  signal(SIGCONT);
}

void Server::wait_until_idle(std::size_t wake_ups) const {
  settle();
  wait_until("the server leaves the CPU alone", [&] {
    const Seconds cpu_before = cpu_time();
    const Activity before = activity();
    std::this_thread::sleep_for(idle_spell);
    const Seconds cpu = cpu_time() - cpu_before;
    const Activity after = activity();
    if (after.threads != before.threads) return false;
    const std::size_t woke = after.sleeps - before.sleeps;
    transcript::record(fmt::format("in {} s the server used {:.4f} s of CPU and woke {} times",
                                   idle_spell.count(), cpu.count(), woke));
    return cpu < idle_cpu && woke <= wake_ups;
  });
}

std::map<int, std::string> Server::descriptors() const {
  const std::string folder = fmt::format("/proc/{}/fd/", pid());
  std::map<int, std::string> targets;
  for (const std::string& name : names_in(folder)) {
    std::error_code closed;
    const std::string target = std::filesystem::read_symlink(folder + name, closed);
    if (!closed) targets[std::stoi(name)] = target;
  }
  return targets;
}

std::vector<int> Server::descriptors_of(const std::string& text) const {
  std::vector<int> found;
  for (const auto& [number, target] : descriptors()) {
    if (contains(target, text)) found.push_back(number);
  }
  return found;
}

// A cache keeps a few files open and mapped until its next request. Its own tests check their
// number. So each mapping of a file excuses one descriptor for that file.
std::size_t Server::descriptor_count() const {
  std::string mappings = proc("maps");
  std::size_t count = 0;
  for (const auto& [number, target] : descriptors()) {
    const std::string line_end = " " + target + "\n";
    const std::size_t at = target.starts_with('/') ? mappings.find(line_end) : std::string::npos;
    if (at == std::string::npos) {
      ++count;
    } else {
      mappings.erase(at, line_end.size());
    }
  }
  return count;
}

std::size_t Server::settled_descriptor_count() const {
  settle();
  return descriptor_count();
}

void Server::wait_for_descriptor_count(std::size_t most) const {
  wait_until(fmt::format("the server is down to {} descriptors", most), [&] {
    const std::size_t count = descriptor_count();
    transcript::record(fmt::format("the server has {} descriptors", count));
    return count <= most;
  });
}

void Server::leave_descriptors(std::size_t spare) const {
  settle();
  // The limit is on a descriptor's number, not on how many are open.
  const auto open = descriptors();
  int number = 0;
  while (open.contains(number) || spare-- > 0) ++number;
  rlimit limit{};
  checked(::prlimit(pid(), RLIMIT_NOFILE, nullptr, &limit), "prlimit");
  limit.rlim_cur = std::min<rlim_t>(number, limit.rlim_max);
  checked(::prlimit(pid(), RLIMIT_NOFILE, &limit, nullptr), "prlimit");
  transcript::record(fmt::format("set the server's descriptor limit to {}", limit.rlim_cur));
}

void Server::leave_memory(std::size_t bytes) const {
  settle();
  rlimit limit{};
  checked(::prlimit(pid(), RLIMIT_DATA, nullptr, &limit), "prlimit");
  limit.rlim_cur = number_after(proc("status"), "VmData:") * kib + bytes;
  checked(::prlimit(pid(), RLIMIT_DATA, &limit, nullptr), "prlimit");
  transcript::record(fmt::format("set the server's data limit to {} bytes", limit.rlim_cur));
}

std::string Server::proc(const std::string& name) const {
  return read_file(fmt::format("/proc/{}/{}", pid(), name));
}

std::vector<std::string> Server::threads() const {
  return names_in(fmt::format("/proc/{}/task", pid()));
}

std::size_t Server::sleeps_of(const std::string& thread) const {
  return number_after(proc("task/" + thread + "/status"), sleeps_label);
}

std::size_t Server::resident_bytes() const {
  return number_after(proc("status"), "VmRSS:") * kib;
}

Server::Activity Server::activity() const {
  Activity all{.threads = threads()};
  for (const std::string& thread : all.threads) {
    const std::string status = proc("task/" + thread + "/status");
    if (contains(status, "State:\tR") || contains(status, "State:\tD")) all.asleep = false;
    all.sleeps += number_after(status, sleeps_label);
  }
  return all;
}

Seconds Server::cpu_time() const {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(pid(), &clock) != 0 || ::clock_gettime(clock, &time) != 0) {
    throw Failure("the server has gone");
  }
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace ladder::conformance
