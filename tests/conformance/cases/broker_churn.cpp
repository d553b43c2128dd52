// Workers die at random under clients that pipeline, and every request is accounted for.
// --gtest_random_seed=N chooses other requests and other deaths.

#include <fmt/format.h>

#include <atomic>
#include <deque>
#include <future>
#include <iostream>
#include <random>

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

using BrokerChurn = Broker;

constexpr unsigned client_count = 4;
constexpr unsigned worker_count = 3;
constexpr unsigned requests_each = 250;
constexpr unsigned most_in_flight = 16;

struct Tally {
  std::atomic<unsigned> replies = 0;
  std::atomic<unsigned> failures = 0;
  std::atomic<unsigned> given_up = 0;
  std::atomic<unsigned> deaths = 0;
};

// A body starts with a line that names its client and its number. Workers refuse some by name.
std::string name_of(const std::string& body) {
  return body.substr(0, body.find('\n'));
}

bool is_refused(const std::string& body) {
  return name_of(body).ends_with('7');
}

class Client {
 public:
  Client(const Server& server, unsigned id, unsigned seed, Tally& tally)
      : peer_(new_client(server)), id_(id), random_(seed), tally_(tally) {}

  void run() {
    while (sent_ < requests_each || in_flight() > 0) {
      while (sent_ < requests_each && in_flight() < most_in_flight) send_request();
      for (auto count = 1 + random_() % in_flight(); count > 0; --count) receive_answer();
    }
  }

  BrokerPeer& peer() { return peer_; }

 private:
  std::size_t in_flight() const { return untagged_.size() + tagged_.size(); }

  void send_request() {
    const std::size_t size = random_() % 20 == 0 ? random_() % 100'000 : random_() % 300;
    const std::string body = fmt::format("{}/{}\n", id_, sent_) + pattern(size, random_());
    if (random_() % 2 == 0) {
      untagged_.push_back(body);
      peer_.send_while_receiving(message(body));
    } else {
      tagged_[big_endian(sent_, 4)] = body;
      peer_.send_while_receiving(tagged(sent_, body));
    }
    ++sent_;
  }

  void receive_answer() {
    const auto [kind, payload] = peer_.receive_frame();
    const std::string tag = payload.substr(0, 4);
    if ((kind == Kind::message || kind == Kind::error) && !untagged_.empty()) {
      check(untagged_.front(), kind == Kind::error, payload);
      untagged_.pop_front();
    } else if ((kind == Kind::tagged_message || kind == Kind::tagged_error) &&
               tagged_.contains(tag)) {
      check(tagged_[tag], kind == Kind::tagged_error, payload.substr(4));
      tagged_.erase(tag);
    } else {
      throw Failure(fmt::format("a frame of kind {} answers no open request: {}",
                                static_cast<int>(kind), printable(payload)));
    }
  }

  void check(const std::string& request, bool is_error, const std::string& answer) {
    if (is_error && answer.starts_with(static_cast<char>(Code::workers_lost))) {
      ++tally_.given_up;
    } else if (is_error && is_refused(request) && answer == '\x01' + name_of(request)) {
      ++tally_.failures;
    } else if (!is_error && !is_refused(request) && answer == request) {
      ++tally_.replies;
    } else {
      throw Failure("request " + name_of(request) + " was answered with " + printable(answer));
    }
  }

  BrokerPeer peer_;
  unsigned id_;
  std::mt19937 random_;
  Tally& tally_;
  unsigned sent_ = 0;
  std::deque<std::string> untagged_;
  std::map<std::string, std::string> tagged_;
};

// One worker's life. It answers some jobs, and dies before, in or after its reply to one more.
void live_and_die(const Server& server, std::mt19937& random, const std::atomic<bool>& done) {
  BrokerPeer worker(server, Buffer::usual, "worker");
  worker.send(frame(Kind::worker_hello, big_endian(1 + random() % 5, 2)));
  const auto jobs = 1 + random() % 15;
  for (unsigned job = 1; job <= jobs; ++job) {
    wait_until("a worker gets a job", [&] { return done || worker.has_input(); });
    if (done) return;
    const std::string body = worker.receive_payload(Kind::message);
    const std::string reply = is_refused(body) ? failure(name_of(body)) : message(body);
    worker.send(job < jobs ? reply : reply.substr(0, reply.size() * (random() % 3) / 2));
  }
  if (random() % 2 == 0) worker.reset();
}

TEST_F(BrokerChurn, EveryRequestGetsExactlyOneAnswer) {
  const int seed = std::max(testing::GTEST_FLAG(random_seed), 1);
  std::cout << "BrokerChurn runs with --gtest_random_seed=" << seed << std::endl;
  std::mt19937 seeds(seed);
  // Small enough that clients are paused now and then.
  start({{"--max-message", "128K"}, {"--max-buffered", "512K"}});
  const std::size_t descriptors = server().settled_descriptor_count();

  Tally tally;
  std::list<Client> clients;
  for (unsigned id = 0; id < client_count; ++id) clients.emplace_back(server(), id, seeds(), tally);
  std::atomic<bool> done = false;
  const auto work = [&](std::mt19937 random) {
    for (; !done; ++tally.deaths) live_and_die(server(), random, done);
  };
  std::list<std::future<void>> working;
  std::list<std::future<void>> asking;
  for (unsigned i = 0; i < worker_count; ++i) {
    working.push_back(std::async(std::launch::async, work, std::mt19937(seeds())));
  }
  for (Client& client : clients) {
    asking.push_back(std::async(std::launch::async, &Client::run, &client));
  }
  for (auto& each : asking) each.wait();
  done = true;
  for (auto& each : asking) each.get();
  for (auto& each : working) each.get();

  constexpr unsigned total = client_count * requests_each;
  EXPECT_EQ(tally.replies + tally.failures + tally.given_up, total);
  EXPECT_GT(tally.replies, total / 2);
  // Each job given up takes three deaths.
  EXPECT_LE(3 * tally.given_up, tally.deaths);
  // Nothing is left over: no job in the queue, no second answer, no connection.
  expect_service();
  for (Client& client : clients) client.peer().expect_silence();
  clients.clear();
  server().wait_for_descriptor_count(descriptors);
}

}  // namespace
}  // namespace ladder::conformance
