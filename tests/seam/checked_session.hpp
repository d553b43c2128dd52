#pragma once

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <ladder/net/session.hpp>
#include <string>
#include <utility>

namespace odd {

using namespace ladder;
using namespace std::chrono_literals;

/// Ends the server, which fails the test and prints the rule.
inline void require(bool kept, const char* rule) {
  if (kept) return;
  std::fprintf(stderr, "the stage broke a rule of the seam: %s\n", rule);
  std::abort();
}

/// What the odd Sessions share: a queue of output, and checks on the rules for every stage.
class CheckedSession : public Session {
 public:
  Output output() override {
    const Call call(*this);
    Output output;
    for (const std::string& piece : queue_) {
      if (output.room() == (file_.length > 0 ? 1 : 0)) break;
      output.add(piece);
    }
    if (output.pieces().size() == queue_.size()) output.file = file_;
    output.advance(front_sent_);
    return output;
  }

  void sent(std::size_t bytes) override {
    const Call call(*this);
    require(bytes <= unsent(), "sent() reports only bytes that were due");
    const std::size_t from_queue = std::min(bytes, queued_);
    queued_ -= from_queue;
    front_sent_ += from_queue;
    while (!queue_.empty() && front_sent_ >= queue_.front().size()) {
      front_sent_ -= queue_.front().size();
      queue_.pop_front();
    }
    file_.offset += bytes - from_queue;
    file_.length -= bytes - from_queue;
    on_progress();
  }

 protected:
  /// As plan(), but `send` is added whenever there is output.
  virtual Step decide(TimePoint now) = 0;
  virtual void take(std::string_view /*bytes*/) {}
  virtual void on_progress() {}

  void say(std::string_view text) {
    queue_.emplace_back(text);
    queued_ += text.size();
  }
  /// Nothing may be said after it.
  void send_file(FileRange file) { file_ = file; }
  /// Keeps output due, however fast the peer reads.
  void flood() {
    while (unsent() < 256 * 1024) say(std::string(64 * 1024, '.'));
  }
  /// Ends the connection after this line.
  void say_last(const std::string& line) {
    if (!std::exchange(leaving_, true)) say(line + "\n");
  }
  std::size_t unsent() const { return queued_ + file_.length; }
  bool leaving() const { return leaving_; }
  bool stopped() const { return stopped_; }

 private:
  struct Call {
    explicit Call(CheckedSession& session) : busy(session.busy_) {
      require(!busy.exchange(true), "one call at a time");
    }
    ~Call() { busy = false; }

    std::atomic<bool>& busy;
  };

  Step plan(TimePoint now) final {
    const Call call(*this);
    Step step = decide(now);
    if (unsent() > 0) step.send = true;
    if (unsent() == 0 && (leaving_ || stopped_ || input_ended())) finish(10s);
    return step;
  }

  void on_input(std::string_view bytes) final {
    const Call call(*this);
    require(!bytes.empty() && !input_ended(), "input has bytes, and comes before its end");
    take(bytes);
  }

  void on_end_of_input() final {
    const Call call(*this);
    require(!std::exchange(saw_end_, true), "the input ends once");
  }

  void on_stop() final {
    const Call call(*this);
    require(!std::exchange(stopped_, true), "on_stop() comes once");
  }

  std::deque<std::string> queue_;  // a deque does not move its strings as it grows
  std::size_t front_sent_ = 0;
  std::size_t queued_ = 0;
  FileRange file_;
  std::atomic<bool> busy_ = false;
  bool leaving_ = false;
  bool saw_end_ = false;
  bool stopped_ = false;
};

}  // namespace odd
