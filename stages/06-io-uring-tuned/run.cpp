#include <deque>
#include <set>

#include "app/program.hpp"
#include "app/rings.hpp"
#include "app/threads.hpp"
#include "net/error.hpp"
#include "server.hpp"

namespace ladder {

int run_stage06(int argc, char** argv, const std::vector<Protocol>& protocols) {
  using namespace stage06;
  // The file cache is no part of io_uring. For a fair comparison with stage 05, give both the same
  // --cache-size.
  Program program{.stage = "06-io-uring-tuned",
                  .description = "Stage 05, with less work repeated in the ring",
                  .cache_bytes = 64 * 1024 * 1024};
  std::size_t spin_us = 0;
  bool sqpoll = false;
  std::set<std::string> without;
  program.add_flags = [&](Flags& flags) {
    flags.number("--spin", spin_us, 0, 1'000'000, "Microseconds to poll before sleeping");
    flags.flag("--sqpoll", sqpoll, "Let a kernel thread look for our submissions");
    flags.several("--without", without,
                  {"nothing", "batching", "deferred-work", "buffer-ring", "multishot", "early-fin",
                   "zero-copy"},
                  "Optimisations to turn off, to measure what they save; may be repeated");
  };

  return program.run(argc, argv, protocols, [&](const Setup& setup) {
    const auto keeps = [&](const std::string& name) { return !without.contains(name); };
    if (without.contains("nothing") && without.size() > 1) {
      throw UsageError("--without nothing cannot go with another --without");
    }
    if (sqpoll && !keeps("deferred-work")) {
      throw UsageError("--sqpoll replaces deferred work, so leave out --without deferred-work");
    }
    const Tuning tuning{
        .batching = keeps("batching"),
        .deferred_work = keeps("deferred-work"),
        .buffer_ring = keeps("buffer-ring"),
        .multishot = keeps("multishot") && keeps("buffer-ring"),
        .spin = std::chrono::microseconds(spin_us),
        .sqpoll = sqpoll,
        .shortcuts = {.early_fin = keeps("early-fin"), .zero_copy = keeps("zero-copy")}};
    std::deque<Ring> rings = make_rings<Ring>(setup, tuning);
    // The ring waits for us. On a nonblocking socket, older kernels would answer -EAGAIN instead.
    const Listener listener(
        setup.address, {.blocking = true, .threads = rings.size(), .deferred = setup.defer_accept});
    std::deque<Server> servers;
    for (Ring& ring : rings) {
      servers.emplace_back(ring, listener, setup.limit, setup.service_for_a_thread());
    }
    run_each_on_a_thread(servers, listener);
  });
}

}  // namespace ladder
