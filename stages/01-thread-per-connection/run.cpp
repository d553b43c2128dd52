#include "app/program.hpp"
#include "app/threads.hpp"
#include "server.hpp"

namespace ladder {

int run_stage01(int argc, char** argv, const std::vector<Protocol>& protocols) {
  using namespace stage01;
  const Program program{.stage = "01-thread-per-connection",
                        .description = "A thread for each connection, in blocking calls",
                        .has_threads = false,  // no --threads: the clients decide
                        .cache_bytes = std::nullopt};

  return program.run(argc, argv, protocols, [&](const Setup& setup) {
    const Listener listener(setup.address, {.blocking = true, .deferred = setup.defer_accept});
    Server server(listener, setup.limit, setup.service);
    announce(listener);
    server.run();
  });
}

}  // namespace ladder
