#include <deque>

#include "app/program.hpp"
#include "app/rings.hpp"
#include "app/threads.hpp"
#include "server.hpp"

namespace ladder {

int run_stage07(int argc, char** argv, const std::vector<Protocol>& protocols) {
  using namespace stage07;
  const Program program{
      .stage = "07-coroutines",
      .description = "A coroutine for each connection, on a ring for each thread"};

  return program.run(argc, argv, protocols, [&](const Setup& setup) {
    std::deque<Ring> rings = make_rings<Ring>(setup);
    // The ring waits for us. On a nonblocking socket, older kernels would answer -EAGAIN instead.
    const Listener listener(
        setup.address, {.blocking = true, .threads = rings.size(), .deferred = setup.defer_accept});
    std::deque<Server> servers;
    for (Ring& ring : rings) {
      servers.emplace_back(ring, listener, setup.limit, setup.service_for_a_thread());
    }
    run_each_on_a_thread(servers, listener);
  });
}

}  // namespace ladder
