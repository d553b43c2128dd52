#pragma once

#include <ladder/net/log.hpp>
#include <ladder/net/session.hpp>
#include <ladder/net/surroundings.hpp>

#include "room.hpp"
#include "text.hpp"

inline constexpr std::size_t max_line_bytes = 1024;
inline constexpr std::size_t max_name_bytes = 32;

class ChatSession final : public ladder::Session {
 public:
  ChatSession(Room& room, ladder::Waker waker, ladder::Duration timeout, bool log)
      : room_(room), waker_(std::move(waker)), timeout_(timeout), log_(log) {}
  ChatSession(const ChatSession&) = delete;
  ChatSession& operator=(const ChatSession&) = delete;
  // The Waker must not be called once we have gone, so the Room has to forget it.
  ~ChatSession() override {
    if (has_joined()) room_.leave(name_);
  }

  ladder::Output output() override {
    ladder::Output output;
    output.add(std::string_view(sending_).substr(sent_));
    return output;
  }

  void sent(std::size_t bytes) override {
    sent_ += bytes;
    deadline_ = ladder::never;  // progress: plan() sets a new one
  }

 private:
  ladder::Step plan(ladder::TimePoint now) override {
    if (sent_ == sending_.size()) take_next_output();
    const bool sends = !sending_.empty();
    if (!sends && leaving_) linger(timeout_);

    // A member may stay silent for ever, but must give a name and must read.
    if (deadline_ == ladder::never && (sends || !has_joined())) deadline_ = now + timeout_;
    if (now >= deadline_) close();
    return {.receive = !leaving_ && answers_.empty(), .send = sends, .deadline = deadline_};
  }

  // A member who is leaving gets the Room's lines one last time, before the goodbye.
  void take_next_output() {
    sending_ = std::exchange(answers_, {});
    sent_ = 0;
    if (has_joined() && !has_said_goodbye_) sending_ += room_.take_lines(name_);
    sending_ += std::exchange(goodbye_, {});
    has_said_goodbye_ = leaving_;
  }

  void on_input(std::string_view bytes) override {
    for (const char byte : bytes) {
      if (leaving_) return;
      if (byte == '\n') {
        take_line();
      } else if (line_.size() < max_line_bytes) {
        line_ += byte;
      } else {
        leave("* a line may have 1,024 bytes at most\n");
      }
    }
  }

  void on_end_of_input() override {
    if (!leaving_) take_line();  // The last line may have no line end.
    leave("");
  }

  void on_stop() override { leave("* the server is stopping\n"); }

  void take_line() {
    const std::string text = printable(trimmed(line_));
    line_.clear();
    if (text.empty()) return;
    if (has_joined()) {
      room_.say(name_, text);
    } else {
      join(text);
    }
  }

  // A bad name ends the connection. It may be the first line of an HTTP request from a web page.
  void join(std::string name) {
    if (name.size() > max_name_bytes || name.find_first_of(" \t") != std::string::npos) {
      return leave("* a name is one word, of 32 bytes at most\n");
    }
    if (!room_.join(name, waker_)) {
      answers_ += "* that name is taken; give another\n";
      return;
    }
    name_ = std::move(name);
    answers_ += "* welcome, " + name_ + "\n";

    if (!log_) return;
    const std::optional<ladder::Address> peer = surroundings().peer_address();
    ladder::write_log(name_ + " has joined from " + (peer ? peer->to_string() : "-") + "\n");
  }

  void leave(const char* goodbye) {
    if (!leaving_) goodbye_ = goodbye;
    leaving_ = true;
  }

  bool has_joined() const { return !name_.empty(); }

  Room& room_;
  const ladder::Waker waker_;
  const ladder::Duration timeout_;
  const bool log_;
  std::string name_;
  std::string line_;                                // the part that has come
  std::string answers_ = "* what is your name?\n";  // The server speaks first.
  std::string goodbye_;
  std::string sending_;  // stays as it is until all of it is sent
  std::size_t sent_ = 0;
  ladder::TimePoint deadline_ = ladder::never;
  bool leaving_ = false;
  bool has_said_goodbye_ = false;
};

class ChatService final : public ladder::Service {
 public:
  ChatService(ladder::Duration timeout, bool log) : timeout_(timeout), log_(log) {}

  std::unique_ptr<ladder::Session> open_session(ladder::Waker waker) override {
    return std::make_unique<ChatSession>(room_, std::move(waker), timeout_, log_);
  }

 private:
  const ladder::Duration timeout_;
  const bool log_;
  Room room_;
};
