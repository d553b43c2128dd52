// SIGTERM in the middle of everything.

#include <csignal>

#include "rig/stress.hpp"

namespace ladder::stress {
namespace {

using Shutdown = Stress;

// Asks until the server stops. An answer that begins must be whole, and a broker must say goodbye.
void ask_to_the_end(Client client, Dice dice, std::atomic<std::size_t>& answers) {
  for (const auto give_up = Clock::now() + 2 * subject.patience; Clock::now() < give_up;) {
    const std::size_t item = dice.below(item_sizes.size());
    try {
      client.ask(item);
      client->wait_for_input();
    } catch (const Failure&) {
      if (!client->has_input()) throw;
      if (is_http() && client->at_end()) return;
    }
    if (!client.receive(item)) return;
    ++answers;
  }
  throw Failure("the server goes on answering");
}

TEST_F(Shutdown, UnderLoadCutsNoAnswerShort) {
  stopped_on_purpose = true;
  Seconds slowest{};
  const std::size_t rounds = amount(2, 5);
  for (std::size_t round = 0; round < rounds; ++round) {
    open_empty();
    std::optional<EchoWorker> worker;
    if (!is_http()) worker.emplace(server());
    Clients idle = gather_served(server(), amount(100, 300));
    std::atomic<std::size_t> answers = 0;
    std::vector<std::future<void>> busy;
    for (Client& client : gather_served(server(), 16)) {
      busy.push_back(std::async(std::launch::async, ask_to_the_end, std::move(client),
                                Dice(dice.below(UINT32_MAX)), std::ref(answers)));
    }
    const std::size_t moment = 1 + dice.below(200);
    wait_until("the load is under way", [&] { return answers >= moment; });

    const auto signalled = Clock::now();
    server().signal(SIGTERM);
    for (auto& client : busy) client.get();
    if (worker) worker->wait_for_goodbye();
    ASSERT_EQ(server().wait(), 0);
    slowest = std::max<Seconds>(slowest, Clock::now() - signalled);
    for (Client& client : idle) {
      ASSERT_TRUE(is_http() || !client.receive(0));
      client->expect_end();
    }
  }
  report(fmt::format("{} stops under load: the slowest took {:.2f} s", rounds, slowest.count()));
}

}  // namespace
}  // namespace ladder::stress
