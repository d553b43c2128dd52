#include <map>
#include <random>

#include "rig.hpp"

namespace ladder::broker::test {
namespace {

// Slow clients and mortal workers around a tiny budget, with every step of every stage in a random
// order. Time stands still, so no timeout can rescue a deadlock.
class Simulation {
 public:
  explicit Simulation(unsigned seed)
      : random_(seed),
        max_message_(std::array{300, 3000, 12'000}[below(3)]),
        rig_({.max_message = max_message_, .max_buffered = max_message_ * (2 + below(2) * 6)}) {
    for (std::size_t count = 2 + below(6); count > 0; --count) add_client();
    for (std::size_t count = 1 + below(3); count > 0; --count) workers_.push_back(new_worker());
  }

  void run() {
    for (int step = 0; step < 3000; ++step) {
      disturb(clients_[below(clients_.size())]);
      disturb(workers_[below(workers_.size())]);
    }
    for (bool busy = true; busy;) {
      rig_.run();
      busy = false;
      for (Remote* worker : workers_) busy |= answer_one(*worker);
    }
    for (Asker& client : clients_) check(client);
    EXPECT_EQ(rig_.used(), 0u);
  }

 private:
  struct Asker {
    Remote* remote;
    std::deque<std::string> untagged;  // the replies that are due
    std::map<Tag, std::string> by_tag;
    bool was_reset = false;
  };

  std::size_t below(std::size_t bound) { return random_() % bound; }
  std::size_t some_size() { return below(3) == 0 ? max_message_ - below(2) : below(40); }

  // A reply's size has nothing to do with its request's, but its bytes do.
  std::string reply_to(const std::string& request) const {
    const std::size_t hash = std::hash<std::string>()(request);
    return pattern(hash % 3 == 0 ? max_message_ : hash % 50, hash / 7);
  }

  void add_client() {
    Asker& client = clients_.emplace_back(Asker{&rig_.client()});
    for (Tag tag = 0; tag < 40; ++tag) {
      const std::string body = pattern(some_size(), random_());
      const bool with_tag = below(3) == 0;
      (with_tag ? client.by_tag[tag] : client.untagged.emplace_back()) = reply_to(body);
      client.remote->write(with_tag ? tagged(tag, body) : message(body));
    }
    client.remote->half_closed = below(3) == 0;
  }

  Remote* new_worker() {
    Remote& worker = rig_.connect();
    worker.write(FrameStart::worker_hello(1 + below(5)).bytes());
    return &worker;
  }

  bool answer_one(Remote& worker) {
    if (worker.frames.empty()) return false;
    EXPECT_EQ(worker.frames.front().kind, Kind::message) << worker.frames.front();
    worker.write(message(reply_to(worker.frames.front().payload)));
    worker.frames.pop_front();
    return true;
  }

  void step_stage(Remote& remote) {
    const std::size_t bytes = 1 + below(std::size_t{8} << below(13));
    if (below(2) == 0) remote.look();
    if (below(2) == 0) remote.receive(bytes);
    if (below(2) == 0) remote.send(bytes);
  }

  void disturb(Asker& client) {
    step_stage(*client.remote);
    if (below(3000) > 0) return;
    client.remote->reset();
    client.was_reset = true;
  }

  void disturb(Remote*& worker) {
    step_stage(*worker);
    if (below(3) == 0) answer_one(*worker);
    if (below(40) > 0) return;
    worker->reset();
    worker = new_worker();
  }

  static void check(Asker& client) {
    for (Frame& frame : client.remote->take()) {
      std::string due;
      if (frame.kind == Kind::tagged_message || frame.kind == Kind::tagged_error) {
        const auto entry = client.by_tag.extract(read_big_endian(frame.payload.substr(0, 4)));
        ASSERT_FALSE(entry.empty()) << "not asked for: " << frame;
        due = entry.mapped();
        frame.payload.erase(0, 4);
      } else {
        ASSERT_FALSE(client.untagged.empty()) << "not asked for: " << frame;
        due = client.untagged.front();
        client.untagged.pop_front();
      }
      const bool failed = frame.kind == Kind::error || frame.kind == Kind::tagged_error;
      ASSERT_TRUE(failed ? frame.payload.at(0) == 2 : frame.payload == due) << frame;
    }
    if (client.was_reset) return;
    EXPECT_EQ(client.untagged.size() + client.by_tag.size(), 0u) << "requests went unanswered";
    EXPECT_EQ(client.remote->session == nullptr, client.remote->half_closed);
  }

  std::mt19937 random_;
  std::size_t max_message_;
  Rig rig_;
  std::vector<Asker> clients_;
  std::vector<Remote*> workers_;
};

TEST(Simulation, AccountsForEveryRequest) {
  for (unsigned seed = 0; seed < 120 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Simulation(seed).run();
  }
}

}  // namespace
}  // namespace ladder::broker::test
