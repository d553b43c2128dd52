#include <fmt/format.h>
#include <unistd.h>

#include <utility>

#include "app/exit_status.hpp"
#include "app/quantities.hpp"
#include "mq/allocator.hpp"
#include "mq/commands.hpp"
#include "mq/io.hpp"
#include "mq/topic_commands.hpp"
#include "net/error.hpp"
#include "net/log.hpp"
#include "tls/context.hpp"

namespace ladder::mq {
namespace {

void check_size(std::size_t size, std::size_t max_message) {
  if (size <= max_message) return;
  throw UsageError(
      fmt::format("a body is over {} bytes; raise --max-message here, in the worker and in the "
                  "broker",
                  format_size(max_message)));
}

std::string read_standard_input(std::size_t max_message) {
  std::string input;
  while (read_more(input)) check_size(input.size(), max_message);
  return input;
}

void run_worker(const Io& io, client::Options options) {
  const BackgroundLog log(BackgroundLog::Lines::few);  // so that no job waits for a message
  bool ready = false;
  std::string last_failure;
  options.on_connect = [&] {
    last_failure.clear();
    if (std::exchange(ready, true)) return say("connected again");
    print("ready\n");
  };
  options.on_retry = [&](const client::Error& error) {
    if (std::exchange(last_failure, error.what()) != error.what()) {
      say(fmt::format("{} (will keep trying)", error.what()));
    }
  };
  options.batch_replies = true;  // an echo is quick, and cannot crash
  io.work([](std::string request) { return request; }, options);
}

void run_request(const Io& io, const client::Options& options, std::optional<std::string> body) {
  if (!body) body = read_standard_input(options.max_message);
  check_size(body->size(), options.max_message);
  const std::string reply = io.call(*body, options);
  print(reply);
  // A pipe or a file gets the reply's bytes and no others.
  if (::isatty(STDOUT_FILENO) != 0 && !reply.ends_with('\n')) print("\n");
}

struct TlsFlags {
  bool wanted = false;
  tls::Files files;

  void add_to(CommandLine& command) {
    command.flag("--tls", wanted,
                 "Connect with TLS; without --tls-ca, trust the system's authorities");
    command.file("--tls-ca", files.authority, "Connect with TLS, and trust only this authority");
    command.file("--tls-cert", files.certificate, "Our certificate, if the broker asks for one");
    command.file("--tls-key", files.key, "The certificate's private key");
  }

  std::shared_ptr<const tls::Context> context() const {
    const bool has_files = !(files.authority + files.certificate + files.key).empty();
    return wanted || has_files ? tls::client_context(files) : nullptr;
  }
};

void run(int argc, char** argv) {
  reserve_standard_descriptors();
  client::Options options;
  CommandLine program("ladder-mq", "Clients, an echo worker and benchmarks for the broker.");
  EchoCommands echo(program, options.port);
  echo.worker.flag("--wait", options.wait_for_broker, "Keep trying if there is no broker at first");

  CommandLine request = program.command("request", "Send one request and print its reply");
  std::optional<std::string> body;
  request.argument("BODY", body, "The request; without it, all of standard input");
  echo.endpoint.add_flags(request);

  TopicCommands topics(program, echo.endpoint);

  std::string io_name;
  for (CommandLine* command : {&echo.worker, &request, &echo.bench}) {
    command->choice("--io", io_name, {"blocking", "uring"}, "How to wait for the broker");
    command->size("--max-message", options.max_message, 1, largest_body, "The largest body");
  }
  TlsFlags tls;
  for (CommandLine& command : program.commands()) tls.add_to(command);
  if (!program.parse(argc, argv)) return;

  options.tls = tls.context();
  options.host = echo.endpoint.host;
  options.port = echo.endpoint.port;
  options.connect_timeout = options.timeout = echo.endpoint.timeout;
  options.window = echo.window;
  if (topics.given()) return topics.run(options);
  const Io io = io_name == "uring" ? uring_io() : blocking_io();

  if (echo.worker.given()) return run_worker(io, options);
  if (request.given()) return run_request(io, options, std::move(body));
  for (const std::size_t size : echo.plan.sizes) check_size(size, options.max_message);
  echo.run_bench([&] { return io.connect(options); });
}

}  // namespace
}  // namespace ladder::mq

int main(int argc, char** argv) {
  ladder::mq::keep_freed_memory();
  return ladder::exit_status_of([&] { ladder::mq::run(argc, argv); });
}
