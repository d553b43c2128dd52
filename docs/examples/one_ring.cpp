// An echo worker and an HTTP file server on one ring, and so on one thread. Neither knows of the
// other: the ring gives each completion to the handler that asked for it.
#include <iostream>

#include "app/command_line.hpp"
#include "app/exit_status.hpp"
#include "app/stop_signal.hpp"
#include "client/async_worker.hpp"
#include "file_server.hpp"
#include "http/service.hpp"

using namespace ladder;

static void serve(const std::string& root, std::uint16_t http_port, std::uint16_t broker_port) {
  stop_signal_fd();  // from here on, SIGINT and SIGTERM ask for an orderly end
  uring::Ring ring;

  const auto echo = [](std::string request) { return request; };
  client::AsyncWorker worker(ring, echo, {.port = broker_port});

  const auto files = http::make_service({.root = root});
  const Listener listener(resolve("127.0.0.1", http_port).front(), {.blocking = true});
  ConnectionLimit limit(256);
  FileServer server(ring, listener, limit, *files);

  std::cout << "listening on " << listener.address().to_string() << '\n' << std::flush;
  server.run();  // turns the ring for both, until a signal
}

int main(int argc, char** argv) {
  return exit_status_of([&] {
    std::string root = ".";
    std::size_t http_port = 8080;
    std::size_t broker_port = 5555;
    CommandLine flags("example-one-ring", "An echo worker and a file server on one ring.");
    flags.text("--root", "DIR", root, "The folder to serve");
    flags.number("--port", http_port, 0, UINT16_MAX, "The port for HTTP; 0 for any");
    flags.number("--broker-port", broker_port, 1, UINT16_MAX, "The broker's port");
    if (flags.parse(argc, argv)) serve(root, http_port, broker_port);
  });
}
