#pragma once

/// \file
/// Sessions that use the seam in ways that HTTP and the broker never do. cases.cpp says what each
/// must see.

#include <sys/mman.h>

#include <ladder/net/fd.hpp>
#include <mutex>
#include <set>
#include <thread>

#include "checked_session.hpp"

namespace odd {

/// Sends back its input, and goes on receiving until it holds 64 MiB.
class Echo : public CheckedSession {
  void take(std::string_view bytes) override { say(bytes); }
  Step decide(TimePoint /*now*/) override { return {.receive = unsent() < 64 * 1024 * 1024}; }
};

/// The same, into a buffer of its own for one byte, and every other time into no buffer at all.
class OwnBuffer : public Echo {
  std::span<char> input_buffer(std::span<char> /*lent*/) override {
    return {&byte_, ++receives_ % 2};
  }

  char byte_ = 0;
  std::size_t receives_ = 0;
};

/// Sends without end, until any input comes.
class Stream : public CheckedSession {
  void take(std::string_view /*bytes*/) override { say_last("heard"); }
  Step decide(TimePoint /*now*/) override {
    if (!leaving()) flood();
    return {.receive = true};
  }
};

/// Wants neither input nor output until a deadline, and counts the input that it is given.
class Pause : public CheckedSession {
  void take(std::string_view bytes) override { unwanted_ += bytes.size(); }
  Step decide(TimePoint now) override {
    until_ = std::min(until_, now + 200ms);
    if (now < until_) return {.deadline = until_};
    say_last(std::to_string(unwanted_));
    return {};
  }

  TimePoint until_ = never;
  std::size_t unwanted_ = 0;
};

/// Greets, and then wants nothing, with no deadline.
class Deaf : public CheckedSession {
 public:
  Deaf() { say("hello\n"); }

 private:
  Step decide(TimePoint /*now*/) override { return {}; }
};

/// Echoes, with a deadline that has always passed.
class Hurried : public CheckedSession {
  void take(std::string_view bytes) override { say(bytes); }
  Step decide(TimePoint /*now*/) override { return {.receive = true, .deadline = TimePoint{}}; }
};

/// Sends without end, and closes at a time that nothing moves.
class Alarm : public CheckedSession {
 public:
  explicit Alarm(Duration after) : after_(after) {}

 private:
  Step decide(TimePoint now) override {
    at_ = std::min(at_, now + after_);
    if (now >= at_) close();
    flood();
    return {.deadline = at_};
  }

  Duration after_;
  TimePoint at_ = never;
};

/// Has one deadline, which any progress restarts, and knows nothing else of time. It answers its
/// first input with output that has no end.
class Simple : public CheckedSession {
 public:
  explicit Simple(Duration timeout) : timeout_(timeout) {}

 private:
  void take(std::string_view /*bytes*/) override {
    asked_ = true;
    deadline_ = never;
  }
  void on_progress() override { deadline_ = never; }
  Step decide(TimePoint now) override {
    if (deadline_ == never) deadline_ = now + timeout_;
    if (now >= deadline_) close();
    if (asked_) flood();
    return {.receive = !asked_, .deadline = deadline_};
  }

  Duration timeout_;
  TimePoint deadline_ = never;
  bool asked_ = false;
};

/// Wakes itself from its constructor and from plan(), and last from a thread of its own.
class SelfWaking : public CheckedSession {
 public:
  explicit SelfWaking(Waker waker) : waker_(std::move(waker)) { waker_(); }

 private:
  Step decide(TimePoint /*now*/) override {
    if (++plans_ < 100) waker_();
    if (plans_ == 100) {
      helper_ = std::jthread([this] {
        helped_ = true;
        waker_();
      });
    }
    if (helped_) say_last("woken");
    return {.receive = true};
  }

  Waker waker_;
  int plans_ = 0;
  std::atomic<bool> helped_ = false;
  std::jthread helper_;
};

/// Is woken by other connections. The input "r" has all the others say "ring", and "c" closes them.
/// After "f" this one sends without end.
class Member : public CheckedSession {
 public:
  explicit Member(Waker waker) : waker_(std::move(waker)) {
    say("hello\n");
    const std::lock_guard lock(mutex);
    members.insert(this);
  }
  ~Member() override {
    const std::lock_guard lock(mutex);
    members.erase(this);
  }

 private:
  void take(std::string_view bytes) override {
    floods_ = bytes == "f";
    if (floods_) return;
    const std::lock_guard lock(mutex);
    for (Member* member : members) {
      if (member == this) continue;
      member->order_ = bytes.front();
      member->waker_();
    }
  }
  Step decide(TimePoint /*now*/) override {
    const char order = order_.exchange(0);
    if (order == 'r') say("ring\n");
    if (order == 'c') close();
    if (floods_) flood();
    return {.receive = true};
  }

  static inline std::mutex mutex;
  static inline std::set<Member*> members;
  Waker waker_;
  std::atomic<char> order_ = 0;
  bool floods_ = false;
};

/// Sends the numbers from 0 to 39 as a piece each, and then all but the ends of a file.
class Pieces : public CheckedSession {
 public:
  Pieces() {
    for (int number = 0; number < 40; ++number) say(std::to_string(number));
    std::string content;
    while (content.size() < 1'000'000) content += std::to_string(content.size());
    const auto size = static_cast<ssize_t>(content.size());
    require(::write(file_.get(), content.data(), size) == size, "(the test needs a file)");
    send_file({.fd = file_.get(), .offset = 7, .length = 900'000});
  }

 private:
  Step decide(TimePoint /*now*/) override {
    if (unsent() == 0) finish(10s);
    return {};
  }

  Fd file_{::memfd_create("pieces", MFD_CLOEXEC)};
};

/// Speaks only when its input has ended, or the server stops.
class LastWords : public CheckedSession {
  void take(std::string_view bytes) override { count_ += bytes.size(); }
  Step decide(TimePoint /*now*/) override {
    if (input_ended()) say_last("got " + std::to_string(count_));
    if (stopped()) say_last("goodbye");
    return {.receive = true};
  }

  std::size_t count_ = 0;
};

/// Echoes, but "c" makes one Step say `close`, and after "s" it asks to send and has nothing.
class Abrupt : public CheckedSession {
  void take(std::string_view bytes) override {
    order_ = bytes.front();
    if (order_ != 'c' && order_ != 's') say(bytes);
  }
  Step decide(TimePoint /*now*/) override {
    if (order_ != 'c') return {.receive = true, .send = order_ == 's'};
    order_ = 0;
    return {.close = true};
  }

  char order_ = 0;
};

/// Echoes, but runs out of memory in the call that its last input names.
class Greedy : public CheckedSession {
 public:
  /// Every other one runs out at once.
  Greedy() {
    static std::atomic<int> opened = 0;
    if (++opened % 2 == 0) throw std::bad_alloc();
  }

 private:
  std::span<char> input_buffer(std::span<char> lent) override {
    fail_in("input_buffer");
    return lent;
  }
  void take(std::string_view bytes) override {
    failing_call_ = bytes;
    fail_in("received");
    say(bytes);
  }
  Step decide(TimePoint /*now*/) override {
    fail_in("next");
    return {.receive = true};
  }
  Output output() override {
    fail_in("output");
    return CheckedSession::output();
  }
  void on_progress() override { fail_in("sent"); }
  void fail_in(std::string_view call) const {
    if (call == failing_call_) throw std::bad_alloc();
  }

  std::string failing_call_;
};

/// Says one line.
class Says : public CheckedSession {
 public:
  explicit Says(const std::string& line) { say_last(line); }

 private:
  Step decide(TimePoint /*now*/) override { return {}; }
};

}  // namespace odd
