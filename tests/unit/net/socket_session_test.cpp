#include "net/socket_session.hpp"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <poll.h>

#include <array>
#include <string>
#include <vector>

#include "net/listener.hpp"
#include "net/socket.hpp"
#include "net/tcp_state.hpp"

namespace ladder {
namespace {

using namespace std::chrono_literals;

// Ends in the way that the test chooses, once its deadline has passed. Input moves the deadline.
struct Timed : Session {
  Step plan(TimePoint now) override {
    asked_at = now;
    if (std::exchange(got_input, false)) deadline = now + 10s;
    if (now >= deadline && !input_waiting()) lingers ? linger(5s) : finish(5s);
    return {.receive = wants_input, .send = has_output, .deadline = deadline};
  }
  void on_input(std::string_view bytes) override {
    got_input = true;
    input += bytes;
  }
  void on_end_of_input() override {}
  void on_stop() override {}
  Output output() override { return {}; }
  void sent(std::size_t bytes) override { sent_reports.push_back(bytes); }

  TimePoint asked_at;
  std::vector<std::size_t> sent_reports;
  TimePoint deadline = never;
  bool wants_input = true;
  bool has_output = false;
  bool lingers = false;
  bool got_input = false;
  std::string input;
};

// Real TCP, with a clock that the test moves.
class OnASocket : public testing::Test {
 protected:
  OnASocket() {
    set_option(peer.get(), SOL_SOCKET, SO_RCVBUF, 4096);
    EXPECT_EQ(::connect(peer.get(), listener.address().get(), listener.address().size), 0);
    accepted = listener.accept(limit);
    auto owned = std::make_unique<Timed>();
    protocol = owned.get();
    session.emplace(accepted.socket.get(), std::move(owned));
  }

  Step after(Duration time) { return session->next(now += time); }
  Duration time_left(const Step& step) const { return step.deadline - now; }
  Step end() {
    protocol->deadline = now;
    return after(0s);
  }
  void wait_for(short events) const {
    pollfd watched{.fd = accepted.socket.get(), .events = events};
    ASSERT_EQ(::poll(&watched, 1, 30'000), 1);
  }
  void peer_sends() const {
    ASSERT_EQ(::send(peer.get(), "x", 1, 0), 1);
    wait_for(POLLIN);
  }
  void take_one_byte() {
    char byte = 0;
    ASSERT_EQ(::recv(accepted.socket.get(), &byte, 1, MSG_DONTWAIT), 1);
  }
  // From here on the peer's socket drops our packets, as if its host had lost power, because their
  // time to live is too short for it. A socket filter would need CAP_NET_ADMIN.
  void kill_peers_host() const {
    set_option(accepted.socket.get(), IPPROTO_IP, IP_TTL, 1);
    set_option(peer.get(), IPPROTO_IP, IP_MINTTL, 2);
  }
  // Follows the Steps' deadlines until the end, for an hour at most. Returns the time that passed.
  Duration time_until_close() {
    const TimePoint start = now;
    protocol->has_output = true;
    after(0s);
    protocol->has_output = false;
    for (Step step = after(0s); !step.close && now < start + 1h; step = after(time_left(step))) {
      if (step.deadline == never) return 1h;
    }
    return now - start;
  }
  std::size_t fill_socket() const {
    const std::string bytes(200'000, 'x');
    return ::send(accepted.socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  }
  std::size_t peer_reads(std::size_t most) const {
    std::string bytes(most, '\0');
    return ::recv(peer.get(), bytes.data(), most, MSG_WAITALL);
  }

  ConnectionLimit limit{1};
  const Listener listener{resolve("127.0.0.1", 0).front(), {.blocking = true}};
  Fd peer{::socket(AF_INET, SOCK_STREAM, 0)};
  Accepted accepted;
  Timed* protocol = nullptr;
  std::optional<SocketSession> session;
  TimePoint now = TimePoint{} + 12h;
};

TEST_F(OnASocket, WithNothingUndeliveredItSendsAFinAndClosesAtOnce) {
  EXPECT_TRUE(end().close);
  EXPECT_EQ(peer_reads(1), 0U);
}

TEST_F(OnASocket, ItStaysOpenWhileThePeerTakesOutputAndDiscardsItsInput) {
  const std::size_t sent = fill_socket();
  ASSERT_GT(sent, 60'000U);
  EXPECT_TRUE(end().receive);
  for (int round = 0; round < 3; ++round) {
    peer_reads(16'000);
    session->received("late");
    EXPECT_FALSE(after(4s).close);
  }
  EXPECT_EQ(peer_reads(sent), sent - 48'000);
  EXPECT_EQ(protocol->input, "");
  session->received("");
  EXPECT_TRUE(after(0s).close);
}

TEST_F(OnASocket, APeerThatTakesNothingIsDroppedAfterTheTimeout) {
  fill_socket();
  const TimePoint start = now;
  for (Step step = end(); !step.close; step = after(step.deadline - now)) {
    ASSERT_LT(now, start + 15s);
  }
  EXPECT_GE(now, start + 5s);
}

TEST_F(OnASocket, LingeringWaitsForThePeerButNotForEver) {
  protocol->lingers = true;
  EXPECT_EQ(time_left(end()), linger_time);
  EXPECT_FALSE(after(linger_time - 1ms).close);
  EXPECT_TRUE(after(1ms).close);
}

TEST_F(OnASocket, InputThatWaitedThroughASuspensionComesFirstAndTheTimeIsTrue) {
  protocol->deadline = now + 10s;
  const TimePoint start = now;
  after(0s);
  peer_sends();
  EXPECT_TRUE(after(1h).receive);
  EXPECT_EQ(protocol->asked_at, start) << "the Session was asked before it had the input";
  session->received("x");
  EXPECT_EQ(time_left(after(0s)), 10s);
  EXPECT_EQ(protocol->asked_at, now);
}

TEST_F(OnASocket, InputThatAProactorHasTakenAndNotYetReportedCounts) {
  protocol->deadline = now + 10s;
  after(0s);
  peer_sends();
  take_one_byte();
  EXPECT_FALSE(after(1h).close);
  session->received("x");
  EXPECT_EQ(time_left(after(0s)), 10s);
}

TEST_F(OnASocket, AQuietPeerGetsNoMoreTime) {
  protocol->deadline = now + 10s;
  after(0s);
  EXPECT_TRUE(after(10s).close);
}

TEST_F(OnASocket, AWaitLastsForAllTheInputThatCameInTimeAndForNoOther) {
  protocol->deadline = now + 10s;
  after(0s);
  ASSERT_EQ(::send(peer.get(), "ab", 2, 0), 2);
  wait_for(POLLIN);
  EXPECT_FALSE(after(10s).close);
  peer_sends();
  for (const char* byte : {"a", "b"}) {
    EXPECT_FALSE(protocol->ending());
    session->received(byte);
    protocol->got_input = false;  // as part of a request, which moves no deadline
    after(1ms);
  }
  EXPECT_TRUE(protocol->ending());
}

// TCP counts it, so a wait for all that was counted would otherwise never end.
TEST_F(OnASocket, AnUrgentByteIsOrdinaryInput) {
  ASSERT_EQ(::send(peer.get(), "x", 1, MSG_OOB), 1);
  wait_for(POLLIN | POLLPRI);
  take_one_byte();
}

TEST_F(OnASocket, ASessionHearsOfAPeerThatReadsButItsTimerIsNotMoved) {
  protocol->has_output = true;
  protocol->deadline = now + 10s;
  after(0s);
  fill_socket();
  peer_reads(16'000);
  after(10s);
  EXPECT_EQ(protocol->sent_reports, std::vector<std::size_t>{0});
  EXPECT_EQ(protocol->asked_at, now);
}

TEST_F(OnASocket, APeerWhoseHostDiesWithOutputOnItsWayIsDroppedAfterTwoMinutes) {
  kill_peers_host();
  ASSERT_EQ(::send(accepted.socket.get(), "x", 1, 0), 1);
  EXPECT_EQ(time_until_close(), 2min);
}

TEST_F(OnASocket, APeerThatIsAliveAndDoesNotReadIsLeftToTheProtocol) {
  fill_socket();
  // What fitted in the peer's buffer may not be acknowledged at once.
  const TimePoint give_up = Clock::now() + 30s;
  while (tcp_state(accepted.socket.get(), now).awaits_answer) ASSERT_LT(Clock::now(), give_up);
  EXPECT_EQ(time_until_close(), 1h);
}

TEST_F(OnASocket, UnderBackPressureAResetIsToldFromAHalfClose) {
  protocol->wants_input = false;
  ::shutdown(peer.get(), SHUT_WR);
  wait_for(POLLIN);
  EXPECT_EQ(time_left(after(0s)), reset_check_interval);

  const ::linger reset{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(peer.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  peer.reset();
  wait_for(0);
  EXPECT_TRUE(after(reset_check_interval).close);
}

TEST_F(OnASocket, AfterAFailedSendItTakesTheInputThatHasComeAndThenEnds) {
  protocol->has_output = true;
  peer_sends();
  session->send_failed();
  std::array<char, 8> buffer{};
  for (Step step = after(0s); !step.close; step = after(0s)) {
    ASSERT_FALSE(step.send);
    const ssize_t got = ::recv(accepted.socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    ASSERT_GE(got, 0);
    session->received({buffer.data(), static_cast<std::size_t>(got)});
  }
  EXPECT_EQ(protocol->input, "x");
}

TEST_F(OnASocket, StopBoundsEvenAnEndThatIsUnderWay) {
  fill_socket();
  end();
  session->stop(now);
  session->stop(now + 1s);
  EXPECT_FALSE(after(stop_time - 1ms).close);
  EXPECT_TRUE(after(1ms).close);
  EXPECT_LT(stop_time, 5s);
}

}  // namespace
}  // namespace ladder
