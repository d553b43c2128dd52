#include <ladder/stages.hpp>

#include "session.hpp"

int main(int argc, char** argv) {
  const auto make_service = [](const ladder::ServiceSettings& settings) {
    return std::make_unique<KeyValueService>(settings.timeout, settings.log);
  };
  const ladder::Protocol protocol{.name = "key-value",
                                  .description = "PING, GET, SET and DEL in Redis's protocol",
                                  .port = 6379,
                                  .make_service = make_service,
                                  .needs_tls = "-ERR this port needs TLS\r\n",
                                  .sends_files = false};
  return ladder::run(argc, argv, {protocol});
}
