#pragma once

/// \file
/// Sessions that use their surroundings. surroundings_cases.cpp says what each must see.

#include <ladder/net/log.hpp>
#include <ladder/net/surroundings.hpp>
#include <mutex>
#include <sstream>
#include <thread>

#include "checked_session.hpp"

namespace odd {

/// Lines from outgoing Sessions for the one that asked for them.
class Reports {
 public:
  explicit Reports(Waker waker) : waker_(std::move(waker)) {}

  void add(std::string_view text) {
    const std::lock_guard lock(mutex_);
    text_ += text;
    waker_();
  }
  std::string take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(text_, {});
  }
  void stop_waking() {
    const std::lock_guard lock(mutex_);
    waker_ = [] {};
  }

 private:
  std::mutex mutex_;
  Waker waker_;
  std::string text_;
};

/// An outgoing connection. It reports its input, or why it could not be made.
class Callee : public CheckedSession {
 public:
  Callee(std::shared_ptr<Reports> reports, std::string manner)
      : reports_(std::move(reports)), manner_(std::move(manner)) {
    if (manner_ == "speak") say("hello\n");
  }

 private:
  void take(std::string_view bytes) override { reports_->add(bytes); }
  void on_connect_failed(std::error_code error) override {
    reports_->add(error.message() + "\n");
    write_log("connect: " + error.message() + "\n");
  }
  Step decide(TimePoint /*now*/) override {
    if (manner_ == "end") end_output();
    return {.receive = manner_ != "wait"};
  }

  const std::shared_ptr<Reports> reports_;
  const std::string manner_;
};

/// Obeys a command in each receive, and answers with a line.
class Caller : public CheckedSession {
 public:
  explicit Caller(const Waker& waker)
      : reports_(std::make_shared<Reports>(waker)), waker_([waker, gone = gone_] {
          require(!*gone, "a job does not wake a Session that has gone");
          waker();
        }) {}
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() override {
    reports_->stop_waking();
    held_jobs_.clear();
    *gone_ = true;
    gone_->notify_all();
  }

 private:
  void take(std::string_view bytes) override {
    std::istringstream words{std::string(bytes)};
    std::string command;
    std::string word;
    int milliseconds = 0;
    words >> command >> word >> port_ >> milliseconds;

    if (command == "who") say(surroundings().peer_address().value().to_string() + "\n");
    if (command == "connect") connect(word, std::chrono::milliseconds(milliseconds));
    if (command == "connect-at-stop") connects_at_stop_ = true;
    if (command == "resolve") lookup_ = surroundings().resolve(waker_, word, port_);
    if (command == "throw") lookup_ = surroundings().run_on_pool(waker_, failing_lookup);
    if (command == "hold") hold_jobs(std::stoul(word));
    if (command == "reset") close_with_reset();
  }

  Step decide(TimePoint /*now*/) override {
    if (stopped() && std::exchange(connects_at_stop_, false)) connect("speak", 1h);
    if (const std::string text = reports_->take(); !text.empty()) say(text);
    if (lookup_.is_done()) say(result_of_lookup() + "\n");
    return {.receive = true};
  }

  void connect(const std::string& manner, Duration timeout) {
    const Address address = resolve("127.0.0.1", port_).front();
    surroundings().connect(address, timeout, [reports = reports_, manner](const Waker& /*waker*/) {
      return std::make_unique<Callee>(reports, manner);
    });
  }

  static std::vector<Address> failing_lookup() { throw std::runtime_error("thrown"); }

  std::string result_of_lookup() {
    try {
      return lookup_.take().front().to_string();
    } catch (const std::exception& error) {
      return error.what();
    }
  }

  // Each of these jobs runs until well after this Session has gone.
  void hold_jobs(std::size_t count) {
    const auto held = [gone = gone_] {
      write_log("job started\n");
      gone->wait(false);
      std::this_thread::sleep_for(100ms);
      write_log("job ended\n");
    };
    while (held_jobs_.size() < count) {
      Job<void> job = surroundings().run_on_pool(waker_, held);
      if (!job) break;
      held_jobs_.push_back(std::move(job));
    }
    say(std::to_string(held_jobs_.size()) + "\n");
  }

  const std::shared_ptr<std::atomic<bool>> gone_ = std::make_shared<std::atomic<bool>>(false);
  const std::shared_ptr<Reports> reports_;
  const Waker waker_;
  std::uint16_t port_ = 0;
  bool connects_at_stop_ = false;
  Job<std::vector<Address>> lookup_;
  std::vector<Job<void>> held_jobs_;
};

/// Says a line and ends its output. It takes no input for a while, and then logs how much it got.
class HalfCloser : public CheckedSession {
 public:
  HalfCloser() { say("bye\n"); }
  HalfCloser(const HalfCloser&) = delete;
  HalfCloser& operator=(const HalfCloser&) = delete;
  ~HalfCloser() override {
    if (input_ended()) write_log("got " + std::to_string(got_) + "\n");
  }

 private:
  void take(std::string_view bytes) override { got_ += bytes.size(); }
  Step decide(TimePoint now) override {
    if (unsent() == 0) end_output();
    until_ = std::min(until_, now + 250ms);
    if (now >= until_) return {.receive = true};
    require(++steps_in_pause_ < 100, "a stage sleeps while a Session wants nothing");
    return {.deadline = until_};
  }

  TimePoint until_ = never;
  int steps_in_pause_ = 0;
  std::size_t got_ = 0;
};

}  // namespace odd
