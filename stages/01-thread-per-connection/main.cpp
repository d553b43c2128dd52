#include "app/program.hpp"
#include "app/threads.hpp"
#include "server.hpp"

using namespace stage01;

int main(int argc, char** argv) {
  Program program("01-thread-per-connection", "A thread for each connection, in blocking calls",
                  Program::Threads::fixed_by_model);

  return program.run(argc, argv, [&](const Setup& setup) {
    const Listener listener(setup.address, {.blocking = true});
    Server server(listener, setup.limit, setup.service);
    announce(listener);
    server.run();
  });
}
