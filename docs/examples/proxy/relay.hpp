#pragma once

#include <algorithm>
#include <chrono>
#include <ladder/net/session.hpp>
#include <ladder/net/surroundings.hpp>
#include <memory>
#include <mutex>
#include <system_error>
#include <utility>

#include "pipe.hpp"

/// While the server shuts down, a connection ends when it has been quiet for this long.
inline constexpr ladder::Duration quiet_time_at_stop = std::chrono::seconds(1);
/// A busy one ends after this long. The stage would soon close it, with no reset to tell the peer.
inline constexpr ladder::Duration longest_time_at_stop = std::chrono::seconds(4);

/// One of the two connections of a Link.
struct Side {
  Pipe output;
  ladder::Waker waker;  // empty while it has no Session
  bool is_gone = false;

  void wake() const {
    if (waker) waker();
  }
};

/// What a client's Session and its upstream's Session share. It lasts until both have gone.
struct Link {
  std::mutex mutex;  // guards the rest; from stage 03 on, only one thread ever takes it
  Side client;
  Side upstream;
  std::error_code connect_error;  // until the client's Session has seen it
};

/// What both Sessions do: put their input into the other side's Pipe, and send their own.
class Relay : public ladder::Session {
 public:
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  // Only now is the kernel done with our Pipe, so only now may the next upstream have it.
  ~Relay() override {
    const std::lock_guard lock(link_->mutex);
    own_.waker = nullptr;
    if (connect_error_) {
      link_->connect_error = connect_error_;
    } else {
      own_.is_gone = true;
    }
    other_.wake();
  }

  ladder::Output output() override {
    const std::lock_guard lock(link_->mutex);
    ladder::Output output;
    output.add(own_.output.front());
    return output;
  }

  void sent(std::size_t bytes) override {
    deadline_ = ladder::never;           // progress: relay() sets a new one
    if (bytes > 0) connect_error_ = {};  // No other upstream may get the rest of these bytes.

    const std::lock_guard lock(link_->mutex);
    const bool was_full = !own_.output.has_room();
    own_.output.drop(bytes);
    if (was_full && own_.output.has_room()) other_.wake();
  }

 protected:
  Relay(const std::shared_ptr<Link>& link, Side& own, Side& other, ladder::Waker waker,
        ladder::Duration timeout)
      : link_(link), own_(own), other_(other), timeout_(timeout) {
    const std::lock_guard lock(link_->mutex);
    own_.waker = std::move(waker);
  }

  const std::shared_ptr<Link>& link() const { return link_; }

  /// The part of plan() that both sides have. The caller holds the Link's mutex.
  ladder::Step relay(ladder::TimePoint now) {
    const bool sends = !own_.output.is_empty();
    // This is the backpressure. While the other side is slow, our input stays in the kernel.
    const bool receives = other_.output.has_room() || other_.is_gone;
    if (!sends) pass_on_the_end();

    // An idle connection may stay, unless the other direction has ended or we are shutting down.
    const bool awaits_input = receives && (output_ended() || stop_by_ != ladder::never);
    if (!sends && !awaits_input) {
      deadline_ = ladder::never;
    } else if (deadline_ == ladder::never) {
      deadline_ = now + timeout_;
    }
    if (now >= deadline_ || now >= stop_by_) close_with_reset();

    return {.receive = receives, .send = sends, .deadline = std::min(deadline_, stop_by_)};
  }

 private:
  void on_input(std::string_view bytes) override {
    deadline_ = ladder::never;

    const std::lock_guard lock(link_->mutex);
    if (other_.is_gone) return;
    const bool was_empty = other_.output.is_empty();
    other_.output.add(bytes);
    if (was_empty) other_.wake();  // Otherwise it is sending, and will come to these bytes.
  }

  void on_end_of_input() override {
    if (surroundings().peer_has_reset()) return close();

    const std::lock_guard lock(link_->mutex);
    other_.output.end();
    other_.wake();
  }

  void on_connect_failed(std::error_code error) override { connect_error_ = error; }

  // We cannot tell where a message ends, so we go on for as long as bytes are moving.
  void on_stop() override {
    stop_by_ = ladder::Clock::now() + longest_time_at_stop;
    timeout_ = std::min(timeout_, quiet_time_at_stop);
    deadline_ = ladder::never;
  }

  // All that the other side received has been sent. If its input has ended, ours ends the same way.
  void pass_on_the_end() {
    if (own_.output.has_ended()) {
      end_output();
      if (input_ended() || other_.is_gone) finish(timeout_);
    } else if (other_.is_gone) {
      close_with_reset();
    }
  }

  const std::shared_ptr<Link> link_;
  Side& own_;
  Side& other_;
  ladder::Duration timeout_;
  ladder::TimePoint deadline_ = ladder::never;
  ladder::TimePoint stop_by_ = ladder::never;
  std::error_code connect_error_;
};
