#include <deque>

#include "app/program.hpp"
#include "app/threads.hpp"
#include "server.hpp"

namespace ladder {

int run_stage03(int argc, char** argv, const std::vector<Protocol>& protocols) {
  using namespace stage03;
  Program program{.stage = "03-epoll",
                  .description = "Each thread waits in its own epoll instance",
                  .file_flag = "--file"};
  std::string accept;
  std::string file;
  program.add_flags = [&](Flags& flags) {
    flags.choice("--accept", accept, {"exclusive", "shared", "reuseport"},
                 "How the threads share new connections");
    flags.choice("--file", file, {"sendfile", "read"}, "How file bytes reach the socket");
  };

  return program.run(argc, argv, protocols, [&](const Setup& setup) {
    const bool reuse_port = accept == "reuseport";
    const Server::Options options{.exclusive = accept == "exclusive",
                                  .take_turns = accept == "exclusive" && setup.threads > 1,
                                  .use_sendfile = file == "sendfile"};
    std::deque<Listener> listeners;
    Listener::Options listening{.port = reuse_port ? Listener::Port::share : Listener::Port::alone,
                                .threads = reuse_port ? 1 : setup.threads,
                                .deferred = setup.defer_accept};
    const Listener& listener = listeners.emplace_back(setup.address, listening);
    listening.port = Listener::Port::join;
    std::deque<Server> servers;
    while (servers.size() < setup.threads) {
      if (reuse_port && !servers.empty()) listeners.emplace_back(listener.address(), listening);
      servers.emplace_back(listeners.back(), setup.limit, setup.service_for_a_thread(), options);
    }
    run_each_on_a_thread(servers, listener);
  });
}

}  // namespace ladder
