// What the kernel is entitled to do, but seldom does on loopback.

#include <csignal>

#include "rig/stress.hpp"

namespace ladder::stress {
namespace {

class Faults : public Stress {
 protected:
  Faults() { heap_allowance = large_body_allowance(); }

  // Clients that check every byte, among others that reset.
  void run_mixed_load(std::size_t clients, std::size_t visits) {
    in_parallel(clients, dice, [&](Dice& own) {
      for (std::size_t visit = 0; visit < visits; ++visit) {
        const std::size_t items = own.below(4) == 0 ? item_sizes.size() : small_items;
        Client client(server());
        for (int i = 0; i < 3; ++i) fetch_some(client, own, items);
        visit_and_reset(server(), own, items);
      }
    });
    Client(server()).fetch(largest_item);
  }
};

// The faults stay on while the server recovers and shuts down.
TEST_F(Faults, ShortCountsAndInterruptionsLoseNoByte) {
  open();
  Board& faults = board();
  faults.short_receive.percent = faults.short_send.percent = faults.short_file_read.percent = 50;
  faults.interruption.percent = 20;
  run_mixed_load(8, amount(5, 20));

  EXPECT_GT(faults.short_receive.fired, 0U);
  EXPECT_GT(faults.short_send.fired, 0U);
  EXPECT_GT(faults.interruption.fired, 0U);
  // A read with O_DIRECT cannot be made shorter.
  EXPECT_TRUE(faults.short_file_read.fired > 0 || !is_http() || subject.mode.contains("--direct"));
  report(fmt::format("injected {} short receives, {} short sends, {} short file reads, {} EINTR",
                     faults.short_receive.fired.load(), faults.short_send.fired.load(),
                     faults.short_file_read.fired.load(), faults.interruption.fired.load()));
}

TEST_F(Faults, AFullSubmissionQueueLosesNoRequest) {
  const bool ring = subject.mechanism == "io-uring";
  if (!ring && subject.mechanism != "aio") GTEST_SKIP() << "this server has no submission queue";
  board().ring_entries = 2;  // And so four completions: that queue overflows too.
  open();
  board().refused_submission.percent = 20;
  run_mixed_load(16, amount(3, 12));
  Clients crowd = gather_served(server(), 200);
  EXPECT_EQ(serve_and_dismiss(crowd, 0), 0U);

  EXPECT_GT(board().refused_submission.fired, 0U);
  EXPECT_TRUE(board().full_rings > 0 || !ring);
  report(fmt::format("injected {} refused submissions and {} full rings",
                     board().refused_submission.fired.load(), board().full_rings.load()));
}

// These interruptions are the kernel's own, and reach calls that the shim does not replace.
TEST_F(Faults, BeingSuspendedUnderLoadLosesNoByte) {
  open();
  auto load = std::async(std::launch::async, [this] { run_mixed_load(4, amount(5, 20)); });
  do {
    server().signal(SIGSTOP);
    wait_until("the server stops", [&] { return contains(server().proc("status"), "State:\tT"); });
    server().signal(SIGCONT);
  } while (load.wait_for(std::chrono::milliseconds(2)) != std::future_status::ready);
  load.get();
}

}  // namespace
}  // namespace ladder::stress
