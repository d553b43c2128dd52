#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "app/protocol.hpp"
#include "net/address.hpp"
#include "net/connection_limit.hpp"
#include "net/session.hpp"

namespace ladder {

/// What a stage needs to serve, made from the command line.
struct Setup {
  Address address;
  std::size_t threads;
  bool threads_given;  ///< The user chose their number.
  std::size_t max_connections;
  ConnectionLimit& limit;  ///< Counts against `max_connections`.
  Service& service;        ///< A stage does not know which protocol it is.
  /// For a stage whose connections stay on one thread: what one more thread uses in place of
  /// `service`. It lasts as long.
  std::function<Service&()> service_for_a_thread;
  bool defer_accept = false;  ///< For Listener::Options.
  bool has_cache = false;     ///< The parts of `service` keep a cache.
};

/// What every stage's entry point shares: commands, flags, signals and exit statuses.
struct Program {
  std::string stage;  ///< The name of its folder.
  std::string description;
  /// Whether `--threads` has an effect.
  bool has_threads = true;
  /// How many descriptors a connection takes, if the protocol has Protocol::outgoing_per_client.
  std::size_t descriptors_per_proxied_connection = 1;
  /// The default of `--cache-size`. A stage that never calls `service_for_a_thread` has none.
  std::optional<std::size_t> cache_bytes = 0;
  /// Adds the stage's own flags to a command.
  std::function<void(Flags&)> add_flags{};
  /// The one of those that says how it reads files, if any. It is refused where the stage will
  /// be given no file.
  std::string file_flag{};

  /// Reads the command line and calls `serve`, which returns once the server has stopped. The
  /// result is the exit status.
  int run(int argc, const char* const* argv, const std::vector<Protocol>& protocols,
          const std::function<void(const Setup&)>& serve) const;
};

}  // namespace ladder
