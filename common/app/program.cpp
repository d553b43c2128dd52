#include "app/program.hpp"

#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <deque>
#include <filesystem>

#include "app/command_line.hpp"
#include "app/exit_status.hpp"
#include "app/guarded_service.hpp"
#include "app/stop_signal.hpp"
#include "app/threads.hpp"
#include "net/cache_descriptors.hpp"
#include "net/error.hpp"
#include "net/heap.hpp"
#include "net/log.hpp"
#include "net/spare_memory.hpp"
#include "net/work_pool.hpp"
#include "tls/service.hpp"

namespace ladder {
namespace {

constexpr std::size_t max_threads = 256;
constexpr std::size_t max_cache_bytes = std::size_t{64} << 30;

struct ServerFlags {
  std::size_t port;
  std::string host = "127.0.0.1";
  std::size_t threads = std::min(usable_cpus(), max_threads);
  std::size_t max_connections = 16384;
  std::size_t cache_bytes = 0;
  std::string defer_accept;
  ServiceSettings service;
  tls::Files tls;

  bool uses_tls() const { return !(tls.certificate + tls.key + tls.authority).empty(); }
};

// One protocol's part of the command line.
struct Command {
  const Protocol& protocol;
  CommandLine line;
  ServerFlags flags;
};

void add_server_flags(Command& command, const Program& program) {
  auto& [protocol, line, flags] = command;
  if (program.add_flags) program.add_flags(line);
  if (!program.has_threads) flags.threads = 1;
  line.text("--host", "ADDR", flags.host, "IPv4 address, IPv6 address or name to listen on");
  line.number("--port", flags.port, 0, 65535, "Port to listen on; 0 takes any free one");
  line.number(
      "--threads", flags.threads, 1, max_threads,
      program.has_threads ? "Threads that serve; one for each CPU" : "Has no effect on this stage");
  line.number("--max-connections", flags.max_connections, 1, 1'000'000,
              "Accepting pauses at this many connections");
  line.seconds("--timeout", flags.service.timeout, "How long to wait for a peer that has stalled");
  line.flag("--log", flags.service.log, "Print a line for each request on standard error");
  if (protocol.add_flags) protocol.add_flags(line);
  if (protocol.client_speaks_first) {
    line.choice("--defer-accept", flags.defer_accept, {"on", "off"},
                "Accept a connection when its first bytes come, or after a second");
  }
  if (protocol.has_cache && program.cache_bytes) {
    flags.cache_bytes = *program.cache_bytes;
    line.size("--cache-size", flags.cache_bytes, 0, max_cache_bytes,
              "Memory for a cache, shared out among the threads; 0 turns it off");
  }
  line.file("--tls-cert", flags.tls.certificate, "Serve over TLS, with this certificate (PEM)");
  line.file("--tls-key", flags.tls.key, "The certificate's private key (PEM)");
  line.file("--tls-client-ca", flags.tls.authority,
            "Admit only peers with a certificate from this authority (PEM)");
}

void check_file_flag(const Command& command, const std::string& flag) {
  if (flag.empty() || !command.line.given(flag)) return;
  if (!command.protocol.sends_files) {
    throw UsageError(
        fmt::format("{} sends no files, so leave out {}", command.protocol.name, flag));
  }
  if (command.flags.uses_tls()) {
    throw UsageError(fmt::format("TLS reads each file itself, so leave out {}", flag));
  }
}

// glibc gives each thread a heap of its own, which is faster. But under a limit, what is free in
// one heap is of no use to the others, and the thread that accepts might never find enough.
void share_one_heap_if_memory_is_limited() {
  for (const auto resource : {RLIMIT_DATA, RLIMIT_AS}) {
    rlimit limit{};
    check(::getrlimit(resource, &limit), "getrlimit");
    if (limit.rlim_cur != RLIM_INFINITY) ::mallopt(M_ARENA_MAX, 1);
  }
}

std::unique_ptr<Service> make_service(const Protocol& protocol, const ServerFlags& flags) {
  ServiceSettings settings = flags.service;
  settings.cache_bytes = flags.cache_bytes / flags.threads;
  std::unique_ptr<Service> service = protocol.make_service(settings);
  if (!service) throw std::logic_error("the protocol's make_service gave no Service");

  if (!flags.uses_tls()) return service;
  return tls::wrap(std::move(service), {.context = tls::server_context(flags.tls),
                                        .timeout = settings.timeout,
                                        .log = settings.log,
                                        .needs_tls = protocol.needs_tls});
}

// Raises the soft limit on descriptors, often 1,024 for the sake of select(), to the hard one.
std::size_t raise_descriptor_limit() {
  rlimit limit{};
  check(::getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

std::size_t connections_that_fit(const ServerFlags& flags, std::size_t descriptors_each) {
  const std::size_t descriptors = raise_descriptor_limit();
  // The program's own, each thread's, an eighth of all for the files being sent, and the caches'.
  const std::size_t cached = flags.cache_bytes > 0 ? descriptors_for_caches() : 0;
  const std::size_t reserved = 10 + 3 * flags.threads + descriptors / 8 + cached;
  if (descriptors < reserved + descriptors_each) {
    throw std::runtime_error(fmt::format(
        "a limit of {} descriptors leaves none for connections; raise `ulimit -n`", descriptors));
  }
  const std::size_t fit = (descriptors - reserved) / descriptors_each;
  if (fit >= flags.max_connections) return flags.max_connections;
  say(fmt::format("--max-connections is lowered to {}, to fit `ulimit -n` of {}", fit,
                  descriptors));
  return fit;
}

void check_room_for_one_client(const Protocol& protocol, std::size_t max_connections) {
  if (max_connections > protocol.outgoing_per_client) return;
  throw UsageError(fmt::format("each client of {} needs {} connections; raise --max-connections",
                               protocol.name, 1 + protocol.outgoing_per_client));
}

}  // namespace

int Program::run(int argc, const char* const* argv, const std::vector<Protocol>& protocols,
                 const std::function<void(const Setup&)>& serve) const {
  std::optional<BackgroundLog> log;  // out here, so that it takes the last message of a failure too
  return exit_status_of([&] {
    reserve_standard_descriptors();
    if (protocols.empty()) throw std::logic_error("the stage was given no protocol");
    const bool has_commands = protocols.size() > 1;
    CommandLine line(std::filesystem::path(argv[0]).filename(),
                     has_commands ? description : protocols.front().description, "ladder-" + stage);
    std::deque<Command> commands;
    for (const Protocol& protocol : protocols) {
      commands.push_back({protocol,
                          has_commands ? line.command(protocol.name, protocol.description) : line,
                          {.port = protocol.port}});
      add_server_flags(commands.back(), *this);
    }
    if (!line.parse(argc, argv)) return;
    Command& command = *std::ranges::find_if(commands, [](auto& one) { return one.line.given(); });

    check_file_flag(command, file_flag);
    ServerFlags& flags = command.flags;
    const bool threads_given = command.line.given("--threads");
    if (!has_threads) flags.threads = 1;
    const Address address = resolve(flags.host, static_cast<std::uint16_t>(flags.port)).front();
    flags.service.address = address;
    keep_freed_memory();
    share_one_heap_if_memory_is_limited();
    const std::unique_ptr<Service> service =
        guard_against_lack_of_memory(make_service(command.protocol, flags));
    keep_reserve_for_this_thread();
    log.emplace(flags.service.log ? BackgroundLog::Lines::many : BackgroundLog::Lines::few);
    std::vector<std::unique_ptr<Service>> parts;
    const auto service_for_a_thread = [&]() -> Service& {
      parts.push_back(service->for_one_thread());
      return parts.back() ? *parts.back() : *service;
    };

    if (!has_threads && threads_given) say("--threads has no effect on this stage");
    const bool is_proxy = command.protocol.outgoing_per_client > 0;
    const std::size_t max_connections =
        connections_that_fit(flags, is_proxy ? descriptors_per_proxied_connection : 1);
    check_room_for_one_client(command.protocol, max_connections);
    ConnectionLimit limit(max_connections, command.protocol.outgoing_per_client);
    stop_signal_fd();  // from here on, SIGINT and SIGTERM stop the server in good order
    serve({address, flags.threads, threads_given, max_connections, limit, *service,
           service_for_a_thread, flags.defer_accept == "on", flags.cache_bytes > 0});
    WorkPool::shared().finish();
  });
}

}  // namespace ladder
