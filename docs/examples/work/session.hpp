#pragma once

#include <ladder/net/session.hpp>
#include <string>

#include "job.hpp"

// A request is one line. Its reply is "done", or "error" if the line is not a job.
class WorkSession final : public ladder::Session {
 public:
  explicit WorkSession(ladder::Duration timeout) : timeout_(timeout) {}

  ladder::Output output() override {
    ladder::Output output;
    output.add(reply_);
    return output;
  }

  void sent(std::size_t bytes) override {
    reply_.remove_prefix(bytes);
    deadline_ = ladder::never;
  }

 private:
  static constexpr std::size_t max_line_bytes = 64;

  void on_input(std::string_view bytes) override { input_ += bytes; }
  void on_end_of_input() override {}
  void on_stop() override { stopping_ = true; }

  ladder::Step plan(ladder::TimePoint now) override {
    if (reply_.empty() && !stopping_) answer_next_line();
    if (reply_.empty() && (stopping_ || input_ended())) finish(timeout_);
    if (deadline_ == ladder::never) deadline_ = now + timeout_;
    if (now >= deadline_ && !input_waiting()) close();
    return {.receive = reply_.empty(), .send = !reply_.empty(), .deadline = deadline_};
  }

  void answer_next_line() {
    const std::size_t end = input_.find('\n');
    if (end == std::string::npos) {
      if (input_.size() > max_line_bytes) close();
      return;
    }
    const std::optional<Job> job = parse_job(std::string_view(input_).substr(0, end));
    input_.erase(0, end + 1);
    deadline_ = ladder::never;
    if (job) perform(*job);  // A Session must not block. The chapter shows what happens if it does.
    reply_ = job ? "done\n" : "error\n";
  }

  const ladder::Duration timeout_;
  std::string input_;
  std::string_view reply_;  // What is left of it to send.
  ladder::TimePoint deadline_ = ladder::never;
  bool stopping_ = false;
};
