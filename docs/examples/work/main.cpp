// A server whose requests say how long to compute or to block, for the chapter "Under load".

#include <ladder/stages.hpp>

#include "session.hpp"

class WorkService final : public ladder::Service {
 public:
  WorkService(Policy& policy, ladder::Duration timeout) : policy_(policy), timeout_(timeout) {}

  std::unique_ptr<ladder::Session> open_session(ladder::Waker waker) override {
    // In stage 01 a Waker that is kept costs a second thread.
    if (policy_.pool == "none") waker = nullptr;
    return std::make_unique<WorkSession>(policy_, std::move(waker), timeout_);
  }

 private:
  Policy& policy_;
  const ladder::Duration timeout_;
};

int main(int argc, char** argv) {
  Policy policy;
  const auto add_flags = [&](ladder::Flags& flags) {
    flags.choice("--pool", policy.pool, {"none", "blocking", "all"}, "Which tasks go to the pool");
    flags.number("--max-jobs", policy.max_jobs, 1, ladder::max_pool_jobs,
                 "With so many on the pool, the reply is \"busy\"");
  };
  const auto make_service = [&](const ladder::ServiceSettings& settings) {
    return std::make_unique<WorkService>(policy, settings.timeout);
  };
  const ladder::Protocol protocol{.name = "work",
                                  .description = "Compute or block for as long as a request says",
                                  .port = 7070,
                                  .make_service = make_service,
                                  .add_flags = add_flags,
                                  .sends_files = false};
  return ladder::run(argc, argv, {protocol});
}
