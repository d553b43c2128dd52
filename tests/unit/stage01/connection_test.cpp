// Moments between two threads that a running server meets only by chance.

#include "connection.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <future>
#include <string>
#include <thread>

#include "../../ci.hpp"
#include "../scripted_session.hpp"

namespace stage01 {
namespace {

bool is_asleep(pid_t thread) {
  std::ifstream status("/proc/self/task/" + std::to_string(thread) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("State:\tS")) return true;
  }
  return false;
}

// Echoes one input and closes. The first time that it is in the call named `held`, it starts an
// interrupt() on another thread, and stays until that thread has returned or waits for the lock.
struct HeldSession : test::ScriptedSession {
  Step plan(TimePoint now) override {
    if (holding) overlapped = true;
    hold_in("next");
    return ScriptedSession::plan(now);
  }
  std::span<char> input_buffer(std::span<char> lent) override {
    hold_in("input_buffer");
    return lent;
  }
  void on_input(std::string_view bytes) override {
    hold_in("received");
    due = bytes;
  }
  Output output() override {
    hold_in("output");
    return ScriptedSession::output();
  }
  void sent(std::size_t /*bytes*/) override {
    hold_in("sent");
    close();
  }

  void hold_in(std::string_view call) {
    if (call != held || was_held.exchange(true)) return;
    holding = true;
    other = std::async(std::launch::async, [this] {
      other_id = ::gettid();
      connection->interrupt();
    });
    while (other.wait_for(Duration::zero()) != std::future_status::ready && !is_asleep(other_id)) {
      std::this_thread::yield();
    }
    holding = false;
  }

  std::string_view held;
  Connection* connection = nullptr;
  std::atomic<bool> was_held = false;
  std::atomic<bool> holding = false;
  std::atomic<bool> overlapped = false;
  std::atomic<pid_t> other_id = 0;
  std::future<void> other;
};

// Wants input, with no deadline, until it is told that it is `over`.
struct DuplexSession : test::ScriptedSession {
  Step plan(TimePoint now) override {
    if (over) close();
    return ScriptedSession::plan(now);
  }
  std::span<char> input_buffer(std::span<char> lent) override {
    about_to_receive.raise();
    return lent;
  }

  std::atomic<bool> over = false;
  Event about_to_receive;
};

template <typename Kind>
struct OneSessionService : Service {
  std::unique_ptr<Session> open_session(Waker waker) override {
    if (keeps_waker) wake = std::move(waker);
    return std::move(session);
  }

  std::unique_ptr<Kind> session = std::make_unique<Kind>();
  bool keeps_waker = false;
  Waker wake;
};

// ThreadSanitizer sees a call without the lock only if another thread happens to take that lock at
// the same moment. Here another thread always tries.
TEST(Connection, HoldsTheLockInEveryCallOnTheSession) {
  for (const std::string_view call : {"next", "input_buffer", "received", "output", "sent"}) {
    test::Sockets sockets(0);
    OneSessionService<HeldSession> service;
    HeldSession& session = *service.session;
    const std::atomic<bool> stopping = false;
    Connection connection({.socket = std::move(sockets.near)}, service, stopping);
    session.held = call;
    session.connection = &connection;

    sockets.write("x");
    connection.serve();
    if (session.was_held) session.other.get();  // A stage can do without input_buffer().
    ASSERT_FALSE(session.overlapped)
        << "The mistake: two threads were in the Session at once, one in " << call
        << "() and one from interrupt(). Make every call through `session_->`, which holds the "
           "lock, and keep no pointer to the Session.";
    EXPECT_EQ(sockets.read(), "x");
  }
}

TEST(Duplex, TheWriterEndsTheReadersWait) {
  const auto patience = std::chrono::seconds(6) * test::slowdown();
  test::Sockets sockets(0);
  OneSessionService<DuplexSession> service;
  service.keeps_waker = true;
  DuplexSession& session = *service.session;
  const std::atomic<bool> stopping = false;
  Connection connection({.socket = std::move(sockets.near)}, service, stopping);
  const std::future<void> served = std::async(std::launch::async, [&] { connection.serve(); });

  session.about_to_receive.wait_until(Clock::now() + patience);
  session.over = true;
  service.wake();
  EXPECT_TRUE(served.wait_for(patience) == std::future_status::ready)
      << "The mistake: the Session ended while the reader was in recv(), and serve() did not "
         "return. The writer must call release_threads(). No Event ends a recv(); shutdown() does.";
  sockets.far.reset();
}

}  // namespace
}  // namespace stage01
