#include "net/feed.hpp"
#include "net/surroundings.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace ladder {
namespace {

enum class Fault { none, wants_whole_lines, rewrites_output, sends_nothing };

// Echoes each line, and ends at "bye".
class LineEcho : public Session {
 public:
  explicit LineEcho(Fault fault) : fault_(fault) {}

  Output output() override {
    Output all;
    if (fault_ != Fault::sends_nothing) all.add(std::string_view(due_).substr(sent_));
    return all;
  }
  void sent(std::size_t bytes) override { sent_ += bytes; }

 private:
  Step plan(TimePoint /*now*/) override {
    const std::size_t end = input_.find('\n');
    if (sent_ == due_.size() && end != std::string::npos) {
      due_ = input_.substr(0, end + 1);
      input_.erase(0, end + 1);
      sent_ = 0;
    }
    if (due_ == "bye\n") finish(std::chrono::seconds(1));
    return {.receive = true, .send = sent_ < due_.size()};
  }
  void on_input(std::string_view bytes) override {
    if (fault_ == Fault::wants_whole_lines) input_.clear();
    if (fault_ == Fault::rewrites_output) std::ranges::fill(due_, '#');
    input_ += bytes;
  }
  void on_end_of_input() override {}
  void on_stop() override {}

  Fault fault_;
  std::string input_;
  std::string due_;
  std::size_t sent_ = 0;
};

struct LineEchoService : Service {
  explicit LineEchoService(Fault chosen) : fault(chosen) {}
  std::unique_ptr<Session> open_session(Waker /*waker*/) override {
    return std::make_unique<LineEcho>(fault);
  }
  Fault fault;
};

Answer feed(Fault fault, std::string_view input) {
  return feed_at_every_split([=] { return std::make_unique<LineEchoService>(fault); }, input);
}

std::string complaint(Fault fault, std::string_view input) {
  try {
    return "none; it sent " + feed(fault, input).output;
  } catch (const std::logic_error& error) {
    return error.what();
  }
}

TEST(Feed, ReturnsWhatACorrectSessionDid) {
  EXPECT_EQ(feed(Fault::none, "one\ntwo\nthr"), (Answer{"one\ntwo\n", false}));
  EXPECT_EQ(feed(Fault::none, "one\nbye\ntwo\n"), (Answer{"one\n", true}));
  EXPECT_EQ(feed(Fault::none, ""), Answer{});
}

TEST(Feed, NamesTheSplitThatChangesTheAnswer) {
  EXPECT_EQ(complaint(Fault::wants_whole_lines, "ab\n"),
            "with the input cut after byte 1: the output differs from byte 0: 'b\n' in place of "
            "'ab\n'");
}

TEST(Feed, FindsOutputThatChangesDuringASend) {
  EXPECT_EQ(complaint(Fault::rewrites_output, "a\nb\n"),
            "with the input cut after byte 2: bytes of output() changed before sent() had reported "
            "them");
}

TEST(Feed, FindsAnEmptySend) {
  EXPECT_EQ(complaint(Fault::sends_nothing, "a\n"),
            "with the input whole: it asks to send, and output() is empty");
}

TEST(Feed, RefusesInputOverItsLimit) {
  EXPECT_EQ(complaint(Fault::none, std::string(max_fed_bytes + 1, 'a')),
            "the input to feed is over 16 KiB");
}

// Says who its peer is, and what the pool finds for the name "home". Then it ends its output.
class Curious : public Session {
 public:
  explicit Curious(Waker waker) : waker_(std::move(waker)) {}
  Output output() override {
    Output output;
    output.add(due_);
    return output;
  }
  void sent(std::size_t bytes) override { due_.erase(0, bytes); }

 private:
  Step plan(TimePoint /*now*/) override {
    if (!std::exchange(has_asked_, true)) {
      lookup_ = surroundings().resolve(waker_, "home", 80);
      if (!lookup_) due_ = "busy";
    }
    if (lookup_.is_done()) {
      due_ = surroundings().peer_name() + " " + surroundings().peer_address().value().to_string() +
             " " + lookup_.take().front().to_string();
    }
    if (!lookup_ && due_.empty()) end_output();
    return {.receive = true, .send = !due_.empty()};
  }
  void on_input(std::string_view /*bytes*/) override {}
  void on_end_of_input() override {}
  void on_stop() override {}

  Waker waker_;
  bool has_asked_ = false;
  Job<std::vector<Address>> lookup_;
  std::string due_;
};

struct CuriousService : Service {
  explicit CuriousService(bool wakes) : uses_waker(wakes) {}
  std::unique_ptr<Session> open_session(Waker waker) override {
    return std::make_unique<Curious>(uses_waker ? std::move(waker) : Waker([] {}));
  }
  bool uses_waker;
};

Exchange feed_curious(const FakeSurroundings& fake, bool uses_waker = true) {
  const auto make_service = [=] { return std::make_unique<CuriousService>(uses_waker); };
  return feed_at_every_split(make_service, "abc", fake).front();
}

// The proxy's own test, in docs/examples/proxy, covers outgoing connections.
TEST(Feed, FakesThePeerThePoolAndAHalfClose) {
  const FakeSurroundings fake{
      .peer_host = "::1", .peer_port = 7, .peer_name = "ann", .hosts = {{"home", "127.0.0.2"}}};
  EXPECT_EQ(feed_curious(fake), (Exchange{"[::1]:7", "ann [::1]:7 127.0.0.2:80", true}));
  EXPECT_EQ(feed_curious({.pool_is_full = true}).output, "busy");
  EXPECT_EQ(feed_curious(fake, false).output, "") << "without a wake-up, no stage would ask";
}

}  // namespace
}  // namespace ladder
