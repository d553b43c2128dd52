// A server for any stage, whose flag --session chooses one of the odd Sessions.

#include <unistd.h>

#include <ladder/net/error.hpp>
#include <ladder/stages.hpp>
#include <map>

#include "calling_sessions.hpp"
#include "odd_sessions.hpp"

namespace odd {
namespace {

using Open = std::function<std::unique_ptr<Session>(Waker)>;

class Opens : public Service {
 public:
  explicit Opens(Open open) : open_(std::move(open)) {}
  std::unique_ptr<Session> open_session(Waker waker) override { return open_(std::move(waker)); }

 private:
  Open open_;
};

// Says which part opened the Session, that part's share of the cache, and the thread.
class Parts : public Service {
 public:
  explicit Parts(std::size_t cache_bytes) : cache_bytes_(cache_bytes) {}
  std::unique_ptr<Session> open_session(Waker /*waker*/) override {
    return std::make_unique<Says>("whole");
  }
  std::unique_ptr<Service> for_one_thread() override {
    const std::string name = std::to_string(parts_++) + " " + std::to_string(cache_bytes_) + " ";
    return std::make_unique<Opens>([name](const Waker& /*waker*/) {
      return std::make_unique<Says>(name + std::to_string(::gettid()));
    });
  }

 private:
  std::size_t cache_bytes_;
  int parts_ = 0;
};

template <typename Kind, typename... Arguments>
Open opens(Arguments... arguments) {
  return [=](const Waker& /*waker*/) { return std::make_unique<Kind>(arguments...); };
}

template <typename Kind>
Open opens_with_waker() {
  return [](Waker waker) { return std::make_unique<Kind>(std::move(waker)); };
}

std::unique_ptr<Service> make_service(const std::string& name, const ServiceSettings& settings) {
  if (name == "parts") return std::make_unique<Parts>(settings.cache_bytes);
  const std::map<std::string, Open> all{{"abrupt", opens<Abrupt>()},
                                        {"alarm", opens<Alarm>(settings.timeout)},
                                        {"caller", opens_with_waker<Caller>()},
                                        {"deaf", opens<Deaf>()},
                                        {"echo", opens<Echo>()},
                                        {"greedy", opens<Greedy>()},
                                        {"half-closer", opens<HalfCloser>()},
                                        {"hurried", opens<Hurried>()},
                                        {"last-words", opens<LastWords>()},
                                        {"member", opens_with_waker<Member>()},
                                        {"own-buffer", opens<OwnBuffer>()},
                                        {"pause", opens<Pause>()},
                                        {"pieces", opens<Pieces>()},
                                        {"self-waking", opens_with_waker<SelfWaking>()},
                                        {"simple", opens<Simple>(settings.timeout)},
                                        {"stream", opens<Stream>()}};
  if (!all.contains(name)) throw UsageError("there is no Session called " + name);
  return std::make_unique<Opens>(all.at(name));
}

}  // namespace
}  // namespace odd

// Stage 00's Waker posts a call to the event loop. Qt guards that call with a lock and a reference
// count, but in a library built without ThreadSanitizer, which sees neither and reports a race.
extern "C" const char* __tsan_default_suppressions() {
  return "race:QMetaObject::invokeMethod\n";
}

// NOLINTNEXTLINE(bugprone-exception-escape): run() calls make_service, and catches what it throws.
int main(int argc, char** argv) {
  std::string name = "echo";
  const ladder::Protocol protocol{
      .name = "odd",
      .make_service = [&](const auto& settings) { return odd::make_service(name, settings); },
      .add_flags =
          [&](ladder::Flags& flags) { flags.text("--session", "NAME", name, "Which one"); },
      .has_cache = true,
      .outgoing_per_client = 1};
  return ladder::run(argc, argv, {protocol});
}
