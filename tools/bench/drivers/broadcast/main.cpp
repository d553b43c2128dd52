// Times the two broadcast channels, with senders and receivers as tasks on a fixed pool of threads.
// It prints one line of JSON, or fails if any receiver's values and lag do not add up.

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <numeric>

#include "app/command_line.hpp"
#include "app/exit_status.hpp"
#include "app/threads.hpp"
#include "pool.hpp"
#include "sync/channel.hpp"
#include "sync/mutex_ring.hpp"
#include "sync/mwcas_ring.hpp"

namespace ladder::bench {
namespace {

constexpr std::size_t capacity = 1000;

struct Plan {
  std::size_t senders = 1;
  std::size_t receivers = 1;
  std::size_t threads = std::min<std::size_t>(usable_cpus(), 8);
  std::size_t messages = 10;
  std::size_t runs = 100;
};

struct Value {
  std::uint32_t sender;
  std::uint32_t number;  // from 1
};

struct Tally {
  std::uint64_t received = 0;
  std::uint64_t missed = 0;
  bool in_order = true;
};

template <typename Buffer>
class Sending : public Task {
 public:
  Sending(Pool& pool, const sync::Sender<Buffer>& sender, const Plan& plan, std::uint32_t id)
      : Task(pool), sender_(std::make_unique<sync::Sender<Buffer>>(sender)), plan_(plan), id_(id) {}

 private:
  // A send never waits. So that receivers get a turn, the senders yield after half a buffer in all.
  bool step() override {
    const std::size_t end = std::min(plan_.messages, sent_ + capacity / 2 / plan_.senders);
    while (sent_ < end) sender_->send({id_, ++sent_});
    if (sent_ < plan_.messages) {
      wake();
      return false;
    }
    sender_.reset();
    return true;
  }

  std::unique_ptr<sync::Sender<Buffer>> sender_;
  const Plan& plan_;
  std::uint32_t id_;
  std::uint32_t sent_ = 0;
};

template <typename Buffer>
class Receiving : public Task {
 public:
  Receiving(Pool& pool, const sync::Sender<Buffer>& sender, const Plan& plan, Tally& result)
      : Task(pool),
        receiver_(sender.subscribe([this] { wake(); })),
        last_(plan.senders),
        result_(result) {}

 private:
  bool step() override {
    for (;;) {
      const sync::Received<Value> got = receiver_.poll();
      if (got.status == sync::Status::empty) return false;
      if (got.status == sync::Status::closed) break;
      tally_.missed += got.missed;
      if (!got.value) continue;
      ++tally_.received;
      const auto [sender, number] = *got.value;
      if (std::exchange(last_[sender], number) >= number) tally_.in_order = false;
    }
    result_ = tally_;
    return true;
  }

  sync::Receiver<Buffer> receiver_;
  std::vector<std::uint32_t> last_;
  Tally tally_;
  Tally& result_;
};

template <typename Buffer>
Duration run_once(Pool& pool, const Plan& plan, Tally& total) {
  std::vector<Tally> tallies(plan.receivers);
  std::vector<std::unique_ptr<Task>> tasks;
  {
    const sync::Sender<Buffer> sender(capacity);
    for (Tally& tally : tallies) {
      tasks.push_back(std::make_unique<Receiving<Buffer>>(pool, sender, plan, tally));
    }
    for (std::uint32_t id = 0; id < plan.senders; ++id) {
      tasks.push_back(std::make_unique<Sending<Buffer>>(pool, sender, plan, id));
    }
  }
  const Duration time = pool.run(tasks);
  for (const Tally& tally : tallies) {
    if (!tally.in_order || tally.received + tally.missed != plan.senders * plan.messages) {
      throw std::runtime_error("a receiver's values were out of order, or did not add up");
    }
    total.received += tally.received;
    total.missed += tally.missed;
  }
  return time;
}

// getrusage() would count the memory of whichever program started this one.
double peak_mib() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  double kib = 0;
  if (!(status >> kib)) throw std::runtime_error("cannot read VmHWM in /proc/self/status");
  return kib / 1024;
}

template <typename Buffer>
void measure(const Plan& plan) {
  Pool pool(plan.threads);
  Tally total;
  std::vector<double> seconds(plan.runs);
  const std::clock_t cpu_before = std::clock();
  for (double& each : seconds) {
    each = std::chrono::duration<double>(run_once<Buffer>(pool, plan, total)).count();
  }
  const double cpu_seconds = static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC;
  std::sort(seconds.begin(), seconds.end());
  fmt::print(R"({{"median_us":{:.3f},"seconds":{:.9f},"cpu_seconds":{:.6f},"received":{},)"
             R"("missed":{},"peak_mib":{:.2f}}})"
             "\n",
             1e6 * seconds[seconds.size() / 2], std::reduce(seconds.begin(), seconds.end()),
             cpu_seconds, total.received, total.missed, peak_mib());
}

void run(int argc, char** argv) {
  Plan plan;
  std::string channel;
  CommandLine program("broadcast-bench", "Time a broadcast channel with a capacity of 1,000.");
  program.choice("--channel", channel, {"mwcas", "mutex"}, "The channel to measure");
  program.number("--senders", plan.senders, 1, capacity / 2, "Sending tasks");
  program.number("--receivers", plan.receivers, 1, sync::max_receivers, "Receiving tasks");
  program.number("--threads", plan.threads, 1, 256, "Threads that run the tasks");
  program.number("--messages", plan.messages, 1, 1'000'000'000, "From each sender, in each run");
  program.number("--runs", plan.runs, 1, 1'000'000, "Runs, each on a new channel");
  if (!program.parse(argc, argv)) return;
  if (channel == "mutex") return measure<sync::MutexRing<Value>>(plan);
  measure<sync::MwcasRing<Value>>(plan);
}

}  // namespace
}  // namespace ladder::bench

int main(int argc, char** argv) {
  return ladder::exit_status_of([&] { ladder::bench::run(argc, argv); });
}
