#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <thread>

#include "app/command_line.hpp"
#include "mq/bench.hpp"

namespace ladder::mq {

/// The largest body that any command takes.
inline constexpr std::size_t largest_body = std::size_t{1} << 30;

/// Where the broker is, and how long to wait for it.
struct Endpoint {
  std::string host = "127.0.0.1";
  std::size_t port = 0;
  Duration timeout = std::chrono::seconds(5);

  void add_flags(CommandLine& command);
};

/// The `worker` and `bench` commands, which are the same whatever the broker.
struct EchoCommands {
  EchoCommands(CommandLine& program, std::size_t default_port);
  EchoCommands(const EchoCommands&) = delete;
  EchoCommands& operator=(const EchoCommands&) = delete;

  /// For a broker whose workers have no window.
  void say_if_window_is_given() const;
  /// Calls run_bench(), after the checks that concern more than one flag.
  void run_bench(const Connect& connect) const;

  CommandLine worker;
  CommandLine bench;
  Endpoint endpoint;
  std::size_t window = 1;
  Plan plan;
};

/// Appends one read of standard input, and returns false at its end. Throws std::system_error.
bool read_more(std::string& input);

/// Writes to standard output and flushes. Throws std::system_error.
void print(std::string_view bytes);

/// Calls `action` once, on a thread of its own: at SIGINT or SIGTERM, or else when it is destroyed.
class OnStop {
 public:
  explicit OnStop(std::function<void()> action);
  ~OnStop();

 private:
  std::thread thread_;
};

}  // namespace ladder::mq
