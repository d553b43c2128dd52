// Many connections at once, and more than the server can take.

#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "rig/stress.hpp"

namespace ladder::stress {
namespace {

using Crowd = Stress;
using BrokerCrowdAtShutdown = Stress;
using Shortage = Stress;

std::size_t hard_limit(decltype(RLIMIT_NOFILE) resource) {
  rlimit limit{};
  checked(::getrlimit(resource, &limit), "getrlimit");
  return limit.rlim_max;
}

// The least of the user's, the system's and each enclosing control group's limit.
std::size_t threads_allowed() {
  std::size_t least = hard_limit(RLIMIT_NPROC);
  const auto heed = [&](const std::filesystem::path& file) {
    if (const std::size_t limit = number_after(read_file(file), "")) least = std::min(least, limit);
  };
  heed("/proc/sys/kernel/pid_max");
  const std::string groups = read_file("/proc/self/cgroup");
  std::filesystem::path folder = "/sys/fs/cgroup";
  heed(folder / "pids.max");
  if (!groups.starts_with("0::/")) return least;
  for (const auto& name : std::filesystem::path(groups.substr(4, groups.find('\n') - 4))) {
    heed((folder /= name) / "pids.max");
  }
  return least;
}

// Fewer than `wanted` on a machine that could not spare so many descriptors or threads.
std::size_t crowd_that_fits(std::size_t wanted) {
  wanted = std::min(wanted, hard_limit(RLIMIT_NOFILE) * 3 / 4);
  if (subject.mechanism != "threads") return wanted;
  return std::min(wanted, threads_allowed() * 2 / 3 / (is_http() ? 1 : 2));
}

TEST_F(BrokerCrowdAtShutdown, DoesNotCostAReplyThatIsUnderWay) {
  stopped_on_purpose = true;
  const std::size_t size = crowd_that_fits(amount(1000, 16'000));
  open_empty({{"--max-connections", std::to_string(size + 8)}});
  Clients crowd = gather(server(), size);
  BrokerPeer client = new_client(server());
  BrokerPeer worker = new_worker(server());
  client.send(message("job"));
  worker.expect_message("job");

  const auto signalled = Clock::now();
  server().signal(SIGTERM);
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  worker.send(message("reply"));
  client.expect_message("reply");
  const Seconds until_reply = Clock::now() - signalled;
  EXPECT_EQ(server().wait(), 0);
  report(
      fmt::format("{} idle clients: a reply sent 0.5 s into the stop came at {:.2f} s, of {:.2f}",
                  size, until_reply.count(), Seconds(Clock::now() - signalled).count()));
}

TEST_F(Crowd, TenThousandAreHeldAndServed) {
  const std::size_t size = crowd_that_fits(amount(1000, 10'000));
  heap_allowance += size * 256;  // Tables keep the size that they have grown to.
  open({{"--max-connections", std::to_string(size + 8)}});
  const std::size_t resident = server().resident_bytes();
  const std::size_t heap = heap_bytes();
  const auto began = Clock::now();

  Clients crowd = gather_served(server(), size);
  const Seconds gathering = Clock::now() - began;
  const std::size_t each = rise(resident, server().resident_bytes()) / size;
  EXPECT_GT(server().descriptors_of("socket:").size(), size);
  witness().expect_progress();

  // In batches, as each HTTP reply under way needs a descriptor for its file.
  // The broker's good client waits behind the whole of one.
  const std::size_t batch = !is_http() && subject.excuses.contains("long-queue") ? 100 : size / 10;
  for (auto next = crowd.begin(); next != crowd.end();) {
    auto first = next;
    const std::size_t item = dice.below(small_items);
    for (std::size_t i = 0; i < batch && next != crowd.end(); ++i) next++->ask(item);
    while (first != next) first++->expect(item);
  }
  for (Client& client : crowd) dice.below(2) == 0 ? client->close() : client->reset();
  wait_until_all_have_left();
  report(fmt::format(
      "{} connections in {:.1f} s, {} resident bytes each; afterwards heap +{:.2f} MiB, "
      "resident +{:.1f} MiB; the good client waited {:.2f} s at most",
      size, gathering.count(), each, in_mib(rise(heap, heap_bytes())),
      in_mib(rise(resident, server().resident_bytes())), witness().longest_wait().count()));
}

TEST_F(Shortage, PastTheStatedLimitClientsWaitTheirTurn) {
  constexpr std::size_t descriptors = 256;
  open({}, {.descriptor_limit = descriptors});
  const std::size_t limit = number_after(server().standard_error(), "is lowered to ");
  ASSERT_GT(limit, 0U) << "the server did not state its limit";
  const std::size_t listeners = server().descriptors_of("socket:").size() - (is_http() ? 1 : 2);

  Clients crowd = gather(server(), 3 * descriptors);
  wait_until("the server is full",
             [&] { return server().descriptors_of("socket:").size() >= limit; });
  witness().expect_progress();
  EXPECT_LE(server().descriptors_of("socket:").size(), listeners + limit);

  // All at once, they could want more files than there are descriptors.
  witness().allow_refusals();
  const std::size_t turned_away = serve_and_dismiss(crowd, 0);
  EXPECT_TRUE(is_http() || turned_away == 0);
}

TEST_F(Shortage, WithoutDescriptorsEveryClientIsStillAnswered) {
  open();
  if (is_http()) witness().allow_refusals();  // 503, when there is none for its file
  constexpr std::size_t spare = 20;
  const std::size_t before = server().descriptors().size();
  server().leave_descriptors(spare);

  for (std::size_t round = amount(1, 3); round > 0; --round) {
    Clients crowd = gather(server(), 10 * spare);
    wait_until("the server runs out of descriptors",
               [&] { return server().descriptors().size() >= before + spare - 1; });
    if (!is_http()) witness().expect_progress();
    const std::size_t turned_away = serve_and_dismiss(crowd, dice.below(small_items));
    EXPECT_TRUE(is_http() || turned_away == 0);
    witness().expect_progress();
  }
}

TEST_F(Shortage, WithoutThreadsClientsWaitTheirTurn) {
  open();
  const std::size_t running = board().threads;
  for (std::size_t round = amount(2, 5); round > 0; --round) {
    wait_until_all_have_left();
    const std::size_t refused = board().refused_threads;
    board().thread_limit = running + 2 + dice.below(20);
    Clients crowd = gather(server(), 60);
    if (subject.mechanism == "threads") {
      wait_until("a thread is refused", [&] { return board().refused_threads > refused; });
    }
    witness().expect_progress();
    EXPECT_EQ(serve_and_dismiss(crowd, dice.below(small_items)), 0U);
  }
  EXPECT_EQ(board().refused_threads > 0, subject.mechanism == "threads");
}

TEST_F(Shortage, WithoutThreadsAtTheStartItSaysSo) {
  if (subject.mechanism == "qt") GTEST_SKIP() << "this server starts no thread";
  board().thread_limit = 0;
  Process& refused = run_with_shim();
  EXPECT_EQ(refused.wait(), 1);
  EXPECT_TRUE(contains(refused.standard_error(), "ulimit -u")) << refused.standard_error();
}

}  // namespace
}  // namespace ladder::stress
