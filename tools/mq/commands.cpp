#include "mq/commands.hpp"

#include <fmt/format.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "app/exit_status.hpp"
#include "app/stop_signal.hpp"
#include "client/types.hpp"
#include "net/error.hpp"

namespace ladder::mq {

void Endpoint::add_flags(CommandLine& command) {
  command.text("--host", "ADDR", host, "The broker's address or name");
  command.number("--port", port, 1, UINT16_MAX, "The broker's port");
  command.seconds("--timeout", timeout, "How long to wait for a connection or a reply");
}

EchoCommands::EchoCommands(CommandLine& program, std::size_t default_port)
    : worker(program.command("worker", "Reply to each request with its own body")),
      bench(program.command("bench", "Time and verify round trips to an echo worker")),
      endpoint{.port = default_port} {
  endpoint.add_flags(worker);
  worker.number("--window", window, 1, UINT16_MAX, "Jobs to hold at once");

  constexpr std::size_t most_requests = 100'000'000;
  endpoint.add_flags(bench);
  bench.sizes("--sizes", plan.sizes, 0, largest_body, "The bodies' sizes");
  bench.number("--requests", plan.requests, 1, most_requests,
               "Timed requests of each size, shared among the clients");
  bench.number("--warmup", plan.warmup, 0, most_requests, "Requests before those, not timed");
  bench.number("--in-flight", plan.in_flight, 1, client::max_calls,
               "Requests that each client keeps under way");
  bench.number("--clients", plan.clients, 1, 1000, "Connections, each with a thread");
  bench.number("--burst", plan.burst, 0, client::max_calls,
               "Send this many together, wait for them all, and time the whole; 0 for no bursts");
  bench.flag("--json", plan.json, "Print a line of JSON for each size");
}

void EchoCommands::say_if_window_is_given() const {
  if (worker.given("--window")) say("--window has no effect: this broker sends all that it has");
}

void EchoCommands::run_bench(const Connect& connect) const {
  if (plan.burst > 0 && bench.given("--in-flight") && plan.in_flight != plan.burst) {
    throw UsageError("a whole burst is in flight at once; give --burst or --in-flight");
  }
  // With fewer, some client would keep fewer in flight than was asked, or send nothing.
  const std::size_t least_requests =
      plan.burst > 0 ? (plan.clients - 1) * plan.burst + 1 : plan.clients * plan.in_flight;
  if (plan.requests < least_requests) {
    throw UsageError(fmt::format("--requests is too small for --clients and {}; give at least {}",
                                 plan.burst > 0 ? "--burst" : "--in-flight", least_requests));
  }
  mq::run_bench(plan, connect);
}

bool read_more(std::string& input) {
  std::array<char, 64 * 1024> piece;
  const auto got = TEMP_FAILURE_RETRY(::read(STDIN_FILENO, piece.data(), piece.size()));
  input.append(piece.data(), check(static_cast<int>(got), "cannot read standard input"));
  return got > 0;
}

void print(std::string_view bytes) {
  const bool written = std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size();
  check(written ? std::fflush(stdout) : -1, "cannot write to standard output");
}

OnStop::OnStop(std::function<void()> action) {
  stop_signal_fd();  // so that the handlers are in place before the caller goes on
  thread_ = std::thread([action = std::move(action)] {
    wait_for_stop_signal();
    action();
  });
}

OnStop::~OnStop() {
  ::eventfd_write(stop_signal_fd(), 1);
  thread_.join();
}

}  // namespace ladder::mq
