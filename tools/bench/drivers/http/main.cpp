// http-probe: an HTTP client for `./ladder bench` that checks every byte of every reply, which ab
// and wrk do not. It prints a line of JSON for its load, and another for the client beside it.

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <future>
#include <iterator>
#include <numeric>
#include <thread>

#include "app/command_line.hpp"
#include "app/exit_status.hpp"
#include "client.hpp"
#include "net/clock.hpp"
#include "net/error.hpp"

namespace ladder::probe {
namespace {

// Between the requests of the client beside the load, which is there to watch, not to add to it.
constexpr auto beside_pause = std::chrono::microseconds(500);

struct Settings {
  std::string host = "127.0.0.1";
  std::size_t port = 8080;
  std::string target = "/";
  std::string numbered;
  std::string expect;
  std::string beside;
  std::string beside_expect;
  std::size_t requests = 1000;
  std::size_t connections = 1;
};

using Times = std::vector<double>;  // In microseconds.

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw UsageError(fmt::format("cannot read the expected body from \"{}\"", path));
  return {std::istreambuf_iterator<char>(file), {}};
}

Client connect(const Settings& settings) {
  const bool ipv6 = settings.host.find(':') != std::string::npos;
  const std::string name = ipv6 ? "[" + settings.host + "]" : settings.host;
  return {resolve(settings.host, static_cast<std::uint16_t>(settings.port)),
          fmt::format("{}:{}", name, settings.port)};
}

double timed_get(Client& client, std::string_view target, std::string_view body) {
  const TimePoint start = Clock::now();
  client.get(target, body);
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

// Takes requests from `next` until none is left. The connection closes then, so that a server that
// serves one at a time can go on to the next.
Times run_connection(const Settings& settings, std::string_view body,
                     std::atomic<std::size_t>& next) {
  Client client = connect(settings);
  Times times;
  for (std::size_t number = next++; number < settings.requests; number = next++) {
    const std::string target =
        settings.numbered.empty() ? settings.target : settings.numbered + std::to_string(number);
    times.push_back(timed_get(client, target, body));
  }
  return times;
}

Times run_beside(const Settings& settings, std::string_view body,
                 const std::atomic<std::size_t>& next) {
  Client client = connect(settings);
  Times times;
  do {
    times.push_back(timed_get(client, settings.beside, body));
    std::this_thread::sleep_for(beside_pause);
  } while (next < settings.requests);
  return times;
}

void print(Times times, Duration elapsed) {
  std::sort(times.begin(), times.end());
  const auto percentile = [&](std::size_t p) { return times[(times.size() * p + 99) / 100 - 1]; };
  const double total = std::accumulate(times.begin(), times.end(), 0.0);
  fmt::print(R"({{"requests":{},"seconds":{:.6f},"mean_us":{:.1f},"median_us":{:.1f},)"
             R"("p90_us":{:.1f},"p99_us":{:.1f},"max_us":{:.1f}}})"
             "\n",
             times.size(), std::chrono::duration<double>(elapsed).count(),
             total / static_cast<double>(times.size()), percentile(50), percentile(90),
             percentile(99), times.back());
}

void run(const Settings& settings) {
  const std::string body = read_file(settings.expect);
  const std::string beside_body = settings.beside.empty() ? "" : read_file(settings.beside_expect);
  std::atomic<std::size_t> next = 0;
  // A thread that fails uses up the requests, which ends the others.
  const auto start_thread = [&](auto work, std::string_view expected) {
    return std::async(std::launch::async, [&, work, expected] {
      try {
        return work(settings, expected, next);
      } catch (...) {
        next = settings.requests;
        throw;
      }
    });
  };

  const TimePoint start = Clock::now();
  std::vector<std::future<Times>> connections;
  connections.reserve(settings.connections);
  for (std::size_t i = 0; i < settings.connections; ++i) {
    connections.push_back(start_thread(run_connection, body));
  }
  std::future<Times> beside;
  if (!settings.beside.empty()) beside = start_thread(run_beside, beside_body);

  Times times;
  for (auto& connection : connections) {
    const Times part = connection.get();
    times.insert(times.end(), part.begin(), part.end());
  }
  const Duration elapsed = Clock::now() - start;
  const Times beside_times = beside.valid() ? beside.get() : Times{};
  print(times, elapsed);
  if (!beside_times.empty()) print(beside_times, elapsed);
}

}  // namespace
}  // namespace ladder::probe

int main(int argc, char** argv) {
  return ladder::exit_status_of([&] {
    ladder::probe::Settings settings;
    ladder::CommandLine line("http-probe", "Times HTTP requests, and checks every reply.");
    line.text("--host", "ADDR", settings.host, "The server");
    line.number("--port", settings.port, 1, 65535, "Its port");
    line.text("--target", "PATH", settings.target, "What to ask for");
    line.text("--numbered", "PATH", settings.numbered, "Ask for PATH0, PATH1 and so on instead");
    line.text("--expect", "FILE", settings.expect, "The body that every reply must have");
    line.number("--requests", settings.requests, 1, 10'000'000, "Requests in all");
    line.number("--connections", settings.connections, 1, 1000, "Connections, a thread for each");
    line.text("--beside", "PATH", settings.beside, "What one more client asks for meanwhile");
    line.text("--beside-expect", "FILE", settings.beside_expect, "The body that it must get");
    if (!line.parse(argc, argv)) return;
    if (line.given("--target") && line.given("--numbered")) {
      throw ladder::UsageError("give --target or --numbered, not both");
    }
    if (settings.beside.empty() != settings.beside_expect.empty()) {
      throw ladder::UsageError("--beside and --beside-expect go together");
    }
    ladder::probe::run(settings);
  });
}
