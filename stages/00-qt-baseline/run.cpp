#include <QCoreApplication>

#include "app/exit_status.hpp"
#include "app/program.hpp"
#include "app/threads.hpp"
#include "server.hpp"

namespace ladder {

int run_stage00(int argc, char** argv, const std::vector<Protocol>& protocols) {
  using namespace stage00;
  const Program program{.stage = "00-qt-baseline",
                        .description = "One Qt event loop serves every connection",
                        .has_threads = false,
                        .descriptors_per_proxied_connection = 2};

  return program.run(argc, argv, protocols, [&](const Setup& setup) {
    // Qt's own handler would wait for whoever reads standard error.
    qInstallMessageHandler(
        [](QtMsgType, const QMessageLogContext&, const QString& text) { say(text.toStdString()); });
    const QCoreApplication application(argc, argv);
    const Listener listener(setup.address, {.deferred = setup.defer_accept});
    Server server(listener, setup.limit, setup.service_for_a_thread());
    announce(listener);
    server.run();
  });
}

}  // namespace ladder
