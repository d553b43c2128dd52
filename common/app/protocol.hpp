#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "app/flags.hpp"
#include "net/address.hpp"
#include "net/session.hpp"

namespace ladder {

/// What the flags that every server has say to its protocol.
struct ServiceSettings {
  /// `--timeout`: how long to wait for a peer that has stalled.
  Duration timeout = std::chrono::seconds(30);
  /// `--log`: whether to print a line for each request on standard error.
  bool log = false;
  /// One thread's share of `--cache-size`, for Service::for_one_thread(). 0 means no cache.
  std::size_t cache_bytes = 0;
  /// `--host` and `--port`: where the server will listen. With port 0 the kernel has yet to choose.
  Address address{};
};

/// Describes a protocol to a stage.
struct Protocol {
  std::string name;         ///< One word. It is the command, if a program has several protocols.
  std::string description;  ///< For `--help`.
  std::uint16_t port = 0;   ///< The default of `--port`.
  /// Called once, after the command line has been read. What it throws ends the program with a
  /// message: a UsageError with status 2, Unavailable with 69, and anything else with 1.
  std::function<std::unique_ptr<Service>(const ServiceSettings&)> make_service;

  /// Adds the protocol's own flags, if it has any.
  std::function<void(Flags&)> add_flags{};
  /// Whether it takes `--cache-size`, on the stages that call Service::for_one_thread().
  bool has_cache = false;
  /// Sent to a peer that speaks plain text when the server has `--tls-cert`.
  std::string needs_tls = "This port needs TLS.\r\n";
  /// Whether a client always sends before the server does. It then takes `--defer-accept`, and by
  /// default a connection is accepted when its first bytes have come, or after a second.
  bool client_speaks_first = false;
  /// Whether it ever uses Output::file. If not, a stage refuses its flag for how to read files.
  bool sends_files = true;
  /// How many outgoing connections each client needs. That share of `--max-connections` is kept
  /// for them, so that clients cannot take it all. With 0, they get what the clients have left.
  std::size_t outgoing_per_client = 0;
};

/// A stage's entry point. It reads the command line, serves until SIGINT or SIGTERM, and returns
/// the exit status. A program calls one of them, once, from its main thread.
using StageEntry = int(int argc, char** argv, const std::vector<Protocol>& protocols);

struct NamedStage {
  std::string name;  ///< Such as "03-epoll".
  StageEntry* run;
};

/// Runs the one of `stages` that the first argument names, as `3`, `epoll` or `03-epoll` in any
/// case, with the other arguments.
int run_named_stage(int argc, char** argv, const std::vector<Protocol>& protocols,
                    const std::vector<NamedStage>& stages);

}  // namespace ladder
