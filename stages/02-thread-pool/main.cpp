#include "app/program.hpp"
#include "app/threads.hpp"
#include "server.hpp"

using namespace stage02;

int main(int argc, char** argv) {
  Program program("02-thread-pool", "One thread polls, and hands ready connections to a pool");
  std::string queue;
  program.choice("--queue", queue, {"spinlock", "two-lock", "mutex"}, "The pool's queue");

  return program.run(argc, argv, [&](const Setup& setup) {
    const Listener listener(setup.address);
    // A connection is in the queue once at most.
    Server server(listener, setup.limit, setup.service, setup.threads,
                  make_queue<Connection*>(queue, setup.max_connections));
    announce(listener);
    server.run();
  });
}
