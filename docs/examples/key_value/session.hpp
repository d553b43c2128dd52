#pragma once

#include <ladder/net/log.hpp>
#include <ladder/net/session.hpp>

#include "store.hpp"

inline constexpr std::size_t max_pipeline_bytes = 16 * 1024 * 1024;

class KeyValueSession final : public ladder::Session {
 public:
  KeyValueSession(Store& store, ladder::Duration timeout, bool log)
      : store_(store), timeout_(timeout), log_(log) {}

  ladder::Output output() override {
    ladder::Output output;
    output.add(std::string_view(replies_).substr(sent_));
    return output;
  }

  void sent(std::size_t bytes) override {
    sent_ += bytes;
    deadline_ = ladder::never;  // progress: plan() sets a new one
  }

 private:
  void on_input(std::string_view bytes) override {
    if (!closing_) input_ += bytes;
  }
  void on_end_of_input() override { leaving_ = true; }
  void on_stop() override { leaving_ = true; }

  ladder::Step plan(ladder::TimePoint now) override {
    if (sent_ == replies_.size()) answer();  // until then the kernel may be reading `replies_`
    const bool sending = !replies_.empty();
    if (!sending && closing_) linger(timeout_);
    if (!sending && leaving_) finish(timeout_);
    if (deadline_ == ladder::never && (sending || !input_.empty())) deadline_ = now + timeout_;
    if (now >= deadline_) close();
    const bool has_room = !leaving_ && input_.size() < max_pipeline_bytes;
    return {.receive = has_room, .send = sending, .deadline = deadline_};
  }

  // Answers the commands that are whole, until there is enough for one send.
  void answer() {
    replies_.clear();
    sent_ = 0;
    try {
      while (!closing_ && replies_.size() < max_command_bytes) {
        const std::string_view start = std::string_view(input_).substr(parsed_, max_command_bytes);
        std::string_view rest = start;
        Words words;
        if (!take_command(rest, words)) {
          if (start.size() < max_command_bytes) break;
          throw std::invalid_argument("a command is over 64 KiB");
        }
        parsed_ += start.size() - rest.size();
        if (!words.empty()) execute(words);
        deadline_ = ladder::never;
      }
    } catch (const std::invalid_argument& error) {
      replies_ += std::string("-ERR Protocol error: ") + error.what() + "\r\n";
      closing_ = true;
    }
    drop_parsed_input();
  }

  void execute(const Words& words) {
    const std::string name = name_of(words);
    if (log_) ladder::write_log("command " + name + "\n");
    if (name == "POST" || name == "HOST:") {
      closing_ = true;  // This is HTTP, perhaps from a web page. Its body must not be obeyed.
    } else if (name == "QUIT") {
      replies_ += "+OK\r\n";
      closing_ = true;
    } else {
      replies_ += store_.execute(name, words);
    }
  }

  // Erasing moves all the rest, so it waits until that is the smaller half.
  void drop_parsed_input() {
    if (closing_) parsed_ = input_.size();
    if (parsed_ < input_.size() - parsed_) return;
    input_.erase(0, parsed_);
    input_.shrink_to_fit();
    parsed_ = 0;
  }

  Store& store_;
  const ladder::Duration timeout_;
  const bool log_;
  std::string input_;
  std::size_t parsed_ = 0;
  std::string replies_;
  std::size_t sent_ = 0;
  ladder::TimePoint deadline_ = ladder::never;
  bool leaving_ = false;  // No more input will come, and what has come is still answered.
  bool closing_ = false;  // No more input is answered.
};

class KeyValueService final : public ladder::Service {
 public:
  KeyValueService(ladder::Duration timeout, bool log) : timeout_(timeout), log_(log) {}

  std::unique_ptr<ladder::Session> open_session(ladder::Waker /*waker*/) override {
    return std::make_unique<KeyValueSession>(store_, timeout_, log_);
  }

 private:
  const ladder::Duration timeout_;
  const bool log_;
  Store store_;
};
