#include <QCoreApplication>

#include "app/program.hpp"
#include "app/threads.hpp"
#include "server.hpp"

using namespace stage00;

int main(int argc, char** argv) {
  Program program("00-qt-baseline", "One Qt event loop serves every connection",
                  Program::Threads::fixed_by_model);

  return program.run(argc, argv, [&](const Setup& setup) {
    const QCoreApplication application(argc, argv);
    const Listener listener(setup.address);
    Server server(listener, setup.limit, setup.service);
    announce(listener);
    server.run();
  });
}
