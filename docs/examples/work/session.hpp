#pragma once

#include <atomic>
#include <ladder/net/session.hpp>
#include <ladder/net/surroundings.hpp>
#include <string>

#include "task.hpp"

// What the flags say, and what all Sessions share.
struct Policy {
  std::string pool;  // Which tasks go to the pool: "none", "blocking" or "all".
  std::size_t max_jobs = ladder::max_pool_jobs;
  std::atomic<std::size_t> jobs = 0;  // Those that are on the pool now.
};

// A request is one line. Its reply is "done", "busy", or "error" if the line is not a task.
class WorkSession final : public ladder::Session {
 public:
  WorkSession(Policy& policy, ladder::Waker waker, ladder::Duration timeout)
      : policy_(policy), waker_(std::move(waker)), timeout_(timeout) {}

  ~WorkSession() override {
    if (job_) --policy_.jobs;
  }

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
    if (job_.is_done()) end_job();
    if (!job_ && reply_.empty() && !stopping_) take_line();
    if (job_) return {};  // Nothing to do until the pool calls the Waker.

    const bool sending = !reply_.empty();
    if (!sending && (stopping_ || input_ended())) finish(timeout_);
    if (deadline_ == ladder::never) deadline_ = ladder::Clock::now() + timeout_;  // `now` is old.
    if (now >= deadline_ && (sending || !input_waiting())) close();
    return {.receive = !sending, .send = sending, .deadline = deadline_};
  }

  void take_line() {
    const std::size_t end = input_.find('\n');
    if (end == std::string::npos) {
      if (input_.size() > max_line_bytes) close();
      return;
    }
    const std::optional<Task> task = parse_task(std::string_view(input_).substr(0, end));
    input_.erase(0, end + 1);
    deadline_ = ladder::never;
    if (!task) {
      reply_ = "error\n";
    } else if (policy_.pool == "all" || (policy_.pool == "blocking" && task->blocks)) {
      start_job(*task);
    } else {
      perform(*task);  // A Session must not block. The chapter shows what happens if it does.
      reply_ = "done\n";
    }
  }

  void start_job(const Task& task) {
    if (policy_.jobs >= policy_.max_jobs) {
      reply_ = "busy\n";
      return;
    }
    job_ = surroundings().run_on_pool(waker_, [task] { perform(task); });
    if (job_) {
      ++policy_.jobs;
    } else {
      reply_ = "busy\n";  // The pool has a bound of its own.
    }
  }

  void end_job() {
    job_ = {};
    --policy_.jobs;
    reply_ = "done\n";
  }

  Policy& policy_;
  const ladder::Waker waker_;
  const ladder::Duration timeout_;
  std::string input_;
  ladder::Job<void> job_;
  std::string_view reply_;  // What is left of it to send.
  ladder::TimePoint deadline_ = ladder::never;
  bool stopping_ = false;
};
