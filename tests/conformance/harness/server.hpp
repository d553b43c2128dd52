#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/process.hpp"
#include "harness/support.hpp"

namespace ladder::conformance {

/// The subject's command line: any free port and a modest connection limit, then its mode, then
/// `flags`, each overriding those before.
std::vector<std::string> server_command(const Flags& flags);

/// The subject, running, and what /proc shows of it. Only the test's own thread may call the
/// methods that wait.
class Server : public Process {
 public:
  explicit Server(const Flags& flags, const Restrictions& restrictions = {})
      : Process(server_command(flags), restrictions) {}

  /// Reads the first line of output. False if the program ended without one.
  bool wait_until_listening();
  const std::string& host() const { return host_; }
  const std::string& port() const { return port_; }

  /// Waits for a moment at which all its threads sleep: it has done all that it is going to do
  /// about what has happened so far. This lets a test see that something does not happen.
  void settle() const;
  /// Sends SIGINT or SIGTERM. For a server that must be busy at that moment, use signal().
  void ask_to_stop(int number);

  /// Stops it as Ctrl-Z does, and waits until every thread has stopped. All that peers do before
  /// resume() is then there at once when it next looks.
  void suspend();
  void resume();

  /// Waits for a spell in which it uses next to no CPU and wakes at most `wake_ups` times.
  void wait_until_idle(std::size_t wake_ups) const;

  /// Its open descriptors, and what each refers to.
  std::map<int, std::string> descriptors() const;
  /// Those whose target contains `text`.
  std::vector<int> descriptors_of(const std::string& text) const;
  /// The number of descriptors once it has settled.
  std::size_t settled_descriptor_count() const;
  void wait_for_descriptor_count(std::size_t most) const;
  /// Sets its soft limit so that it can open only `spare` more descriptors.
  void leave_descriptors(std::size_t spare) const;
  /// Sets its soft limit so that the kernel gives it only `bytes` more than it has. It can also use
  /// what its heap holds free, which is up to 3 MiB for each thread (see net/spare_memory.hpp).
  void leave_memory(std::size_t bytes) const;

  /// A file in its /proc folder.
  std::string proc(const std::string& name) const;
  std::vector<std::string> threads() const;
  /// How often one of its threads() has gone to sleep.
  std::size_t sleeps_of(const std::string& thread) const;
  std::size_t resident_bytes() const;
  Seconds cpu_time() const;

 private:
  struct Activity {
    bool asleep = true;
    std::size_t sleeps = 0;
    std::vector<std::string> threads;
    bool operator==(const Activity&) const = default;
  };

  Activity activity() const;
  std::size_t descriptor_count() const;

  std::string host_;
  std::string port_;
};

/// The number after `label` in a file from /proc, or 0 if there is none.
std::size_t number_after(const std::string& text, const std::string& label, int base = 10);

/// A sanitizer reserves terabytes of addresses.
inline bool is_sanitized(const Server& server) {
  return number_after(server.proc("status"), "VmSize:") * kib > 256 * gib;
}

}  // namespace ladder::conformance
