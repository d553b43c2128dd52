#include <deque>

#include "app/program.hpp"
#include "app/threads.hpp"
#include "net/error.hpp"
#include "server.hpp"

namespace ladder {

int run_stage04(int argc, char** argv, const std::vector<Protocol>& protocols) {
  using namespace stage04;
  Program program{.stage = "04-libaio",
                  .description = "Each thread submits operations to its own AIO context",
                  .file_flag = "--direct"};
  bool direct = false;
  program.add_flags = [&](Flags& flags) {
    flags.flag("--direct", direct, "Read files with O_DIRECT, past the page cache");
  };

  return program.run(argc, argv, protocols, [&](const Setup& setup) {
    if (direct && setup.has_cache) {
      throw UsageError("the cache is filled from the page cache; give --direct or --cache-size");
    }
    // Each thread's share is rounded up, so that its last client can still call another server.
    const std::size_t share = (setup.max_connections + setup.threads - 1) / setup.threads;
    const Server::Options options{.connections = share + setup.limit.outgoing_per_client(),
                                  .direct = direct};
    const Listener listener(setup.address,
                            {.threads = setup.threads, .deferred = setup.defer_accept});
    std::deque<Server> servers;
    while (servers.size() < setup.threads) {
      servers.emplace_back(listener, setup.limit, setup.service_for_a_thread(), options);
    }
    run_each_on_a_thread(servers, listener);
  });
}

}  // namespace ladder
