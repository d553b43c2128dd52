// load-generator: the client of `./ladder bench load`. Requests fall due at random, whether or not
// earlier ones have been answered, and each latency counts from then. It prints a line of JSON.

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <iterator>

#include "app/command_line.hpp"
#include "app/exit_status.hpp"
#include "generator.hpp"
#include "net/error.hpp"

namespace ladder::load {
namespace {

// What the command line says, beyond the Settings.
struct Arguments {
  std::string host = "127.0.0.1";
  std::size_t port = 8080;
  std::string request;
  std::string reply;
  std::string slow_request;
  std::string slow_reply;
  std::string refusal;
  std::string fifo;
};

void add_flags(CommandLine& line, Arguments& arguments, Settings& settings) {
  line.text("--host", "ADDR", arguments.host, "The server");
  line.number("--port", arguments.port, 1, 65535, "Its port");
  line.file("--request", arguments.request, "The bytes to send");
  line.file("--reply", arguments.reply, "The bytes that must come back");
  line.file("--slow-request", arguments.slow_request, "Another request, which is timed apart");
  line.file("--slow-reply", arguments.slow_reply, "Its reply");
  line.number("--slow-one-in", settings.slow_one_in, 0, 1'000'000, "How rare it is; 0 for never");
  line.file("--refusal", arguments.refusal, "The reply of a server that is too busy");
  line.flag("--http", settings.http, "A reply is a head with status 200, and then those bytes");
  line.flag("--reconnect", settings.reconnect, "The server closes after each reply");
  line.number("--rate", settings.rate, 0, 10'000'000, "Requests a second; 0 for a closed loop");
  line.number("--connections", settings.connections, 1, 20'000, "Connections that carry them");
  line.number("--depth", settings.depth, 1, 1024, "Requests at once on one connection");
  line.number("--idle", settings.idle, 0, 20'000, "More connections, which stay silent");
  line.number("--seed", settings.seed, 0, 1'000'000, "For the random times");
  line.seconds("--seconds", settings.length, "How long requests keep falling due");
  line.seconds("--patience", settings.patience, "A client gives up after this long");
  line.seconds("--timeout", settings.timeout, "A server that is silent for so long has failed");
  line.flag("--sleep", settings.sleep, "Do not spin, since the server shares this CPU");
  line.file("--fifo", arguments.fifo, "Make this FIFO, and run each time that it is read");
}

std::string read_file(const std::string& path) {
  if (path.empty()) return "";
  std::ifstream file(path, std::ios::binary);
  if (!file) throw UsageError(fmt::format("cannot read \"{}\"", path));
  return {std::istreambuf_iterator<char>(file), {}};
}

void check_exchange(const Exchange& exchange, const Settings& settings) {
  if (exchange.request.empty() || (exchange.reply.empty() && !settings.http)) {
    throw UsageError("each request and each reply needs a file that is not empty");
  }
  const std::string& refusal = settings.refusal;
  if (!refusal.empty() &&
      (refusal.starts_with(exchange.reply) || exchange.reply.starts_with(refusal))) {
    throw UsageError("a reply and the refusal must differ before either ends");
  }
}

void check_settings(const Settings& settings) {
  check_exchange(settings.usual, settings);
  if (settings.slow_one_in > 0) check_exchange(settings.slow, settings);
  if (settings.depth > 1 && (settings.reconnect || settings.patience != Duration{})) {
    throw UsageError("--reconnect and --patience need a --depth of 1");
  }
  if (settings.reconnect && (settings.idle > 0 || !settings.refusal.empty())) {
    throw UsageError("--reconnect goes with neither --idle nor --refusal");
  }
  const double seconds = std::chrono::duration<double>(settings.length).count();
  if (static_cast<double>(settings.rate) * seconds > max_requests) {
    throw UsageError(fmt::format("a run may have {} requests at most", max_requests));
  }
}

std::string run_once(Generator& generator) {
  const Tally tally = generator.run();
  generator.expect_silence();
  return tally.to_json();
}

// The harness reads the server's CPU time before and after `cat FIFO`. The connections are opened
// before that and closed after it, so their cost is not charged to the requests.
[[noreturn]] void run_on_demand(Generator& generator, const std::string& fifo) {
  check(::mkfifo(fifo.c_str(), 0600), "mkfifo");
  while (true) {
    generator.prepare();
    fmt::print("ready\n");
    std::fflush(stdout);
    std::ofstream reader(fifo);  // Opening it waits for one.
    // The next run gets a new FIFO, or it would start while this reader still has the old one open.
    check(::unlink(fifo.c_str()), "unlink");
    check(::mkfifo(fifo.c_str(), 0600), "mkfifo");
    reader << run_once(generator);
  }
}

void run(int argc, char** argv) {
  Arguments arguments;
  Settings settings;
  CommandLine line("load-generator", "Sends requests at a set rate, and checks every reply.");
  add_flags(line, arguments, settings);
  if (!line.parse(argc, argv)) return;
  settings.server = resolve(arguments.host, static_cast<std::uint16_t>(arguments.port)).front();
  settings.usual = {read_file(arguments.request), read_file(arguments.reply)};
  settings.slow = {read_file(arguments.slow_request), read_file(arguments.slow_reply)};
  settings.refusal = read_file(arguments.refusal);
  check_settings(settings);

  ::prctl(PR_SET_TIMERSLACK, 1UL);  // By default the kernel may end a sleep 50 µs late.
  Generator generator(settings);
  if (!arguments.fifo.empty()) run_on_demand(generator, arguments.fifo);
  generator.prepare();
  fmt::print("{}", run_once(generator));
}

}  // namespace
}  // namespace ladder::load

int main(int argc, char** argv) {
  return ladder::exit_status_of([&] { ladder::load::run(argc, argv); });
}
