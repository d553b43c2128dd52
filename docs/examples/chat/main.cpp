#include <ladder/stages.hpp>

#include "session.hpp"

int main(int argc, char** argv) {
  const auto make_service = [](const ladder::ServiceSettings& settings) {
    return std::make_unique<ChatService>(settings.timeout, settings.log);
  };
  const ladder::Protocol protocol{.name = "chat",
                                  .description = "A chat room: each line goes to all the others",
                                  .port = 7000,
                                  .make_service = make_service,
                                  .sends_files = false};
  return ladder::run(argc, argv, {protocol});
}
