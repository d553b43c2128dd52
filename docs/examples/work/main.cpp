// A server whose requests say how long to compute or to block, for the chapter "Under load".

#include <ladder/stages.hpp>

#include "session.hpp"

class WorkService final : public ladder::Service {
 public:
  explicit WorkService(ladder::Duration timeout) : timeout_(timeout) {}

  std::unique_ptr<ladder::Session> open_session(ladder::Waker /*waker*/) override {
    return std::make_unique<WorkSession>(timeout_);
  }

 private:
  const ladder::Duration timeout_;
};

int main(int argc, char** argv) {
  const auto make_service = [](const ladder::ServiceSettings& settings) {
    return std::make_unique<WorkService>(settings.timeout);
  };
  const ladder::Protocol protocol{.name = "work",
                                  .description = "Compute or block for as long as a request says",
                                  .port = 7070,
                                  .make_service = make_service,
                                  .sends_files = false};
  return ladder::run(argc, argv, {protocol});
}
