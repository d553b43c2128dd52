#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mman.h>

#include <array>
#include <functional>
#include <map>
#include <optional>

#include "../../ci.hpp"
#include "net/error.hpp"
#include "net/listener.hpp"
#include "uring/handler.hpp"

namespace ladder::uring {
namespace {

using namespace std::chrono_literals;
using Results = std::multimap<Tag, int>;

struct Recorder : Handler {
  using Handler::Handler;
  void on_completion(Completion& completion) override {
    results.emplace(completion.tag, completion.result);
    if (then) then(completion);
  }

  Results results;
  std::function<void(Completion&)> then;
};

struct SocketPair {
  SocketPair() {
    std::array<int, 2> ends{};
    check(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "socketpair");
    near.reset(ends[0]);
    far.reset(ends[1]);
  }
  Fd near;
  Fd far;
};

std::string_view text_of(const Loan<char>& buffer) {
  return {buffer.memory().data(), buffer.memory().size()};
}

class RingTest : public testing::Test {
 protected:
  void SetUp() override {
    try {
      ring.emplace(4);  // small, so that the tests overfill both queues
    } catch (const Unavailable& reason) {
      if (test::in_ci()) FAIL() << reason.what();
      GTEST_SKIP() << reason.what();
    }
  }

  // Makes the kernel see what has been queued.
  void turn() {
    Recorder waiter(*ring);
    waiter.submit_timeout(Clock::now(), 0);
    while (waiter.in_flight() > 0) ring->run_once();
  }

  std::optional<Ring> ring;
};

TEST_F(RingTest, CompletionsLeadToFurtherRequestsThroughAWholeExchange) {
  enum : Tag { accepted, connected, sent, received, closed };
  const Listener listener(resolve("127.0.0.1", 0).front(), {.blocking = true});
  const Fd client(::socket(AF_INET, SOCK_STREAM, 0));
  const Loan<char> buffer = make_buffer(5);
  Fd server;
  Recorder handler(*ring);
  handler.then = [&](Completion& done) {
    if (done.operation == Operation::connect)
      handler.submit_send(client.get(), lend("hello"), sent);
    if (done.operation == Operation::receive) handler.submit_close(std::move(server), closed);
    if (done.operation != Operation::accept) return;
    server = std::move(done.socket);
    handler.submit_receive(server.get(), buffer, received);
  };
  handler.submit_accept(listener.fd(), accepted);
  handler.submit_connect(client.get(), listener.address(), connected);
  ring->run();

  handler.results.erase(accepted);
  EXPECT_EQ(handler.results, (Results{{connected, 0}, {sent, 5}, {received, 5}, {closed, 0}}));
  EXPECT_EQ(text_of(buffer), "hello");
  char byte = 0;
  EXPECT_EQ(::recv(client.get(), &byte, 1, 0), 0);
}

TEST_F(RingTest, WritesAndReadsAtAnOffset) {
  const Fd file(::memfd_create("file", 0));
  const Loan<char> buffer = make_buffer(3);
  Recorder handler(*ring);
  handler.submit_write(file.get(), lend("abcdef"), 1ULL << 32, 1);
  ring->run();
  handler.submit_read(file.get(), buffer, (1ULL << 32) + 2, 2);
  ring->run();
  EXPECT_EQ(handler.results, (Results{{1, 6}, {2, 3}}));
  EXPECT_EQ(text_of(buffer), "cde");
}

TEST_F(RingTest, ASendToAClosedPeerIsAnErrorAndNoSignal) {
  SocketPair sockets;
  sockets.far.reset();
  Recorder handler(*ring);
  handler.submit_send(sockets.near.get(), lend("x"), 1);
  ring->run();
  EXPECT_EQ(handler.results, (Results{{1, -EPIPE}}));
}

TEST_F(RingTest, ATimeoutDoesNotComeEarly) {
  Recorder handler(*ring);
  const TimePoint deadline = Clock::now() + 20ms;
  handler.submit_timeout(deadline, 1);
  ring->run();
  EXPECT_GE(Clock::now(), deadline);
  EXPECT_EQ(handler.results, (Results{{1, -ETIME}}));
}

TEST_F(RingTest, HandlersWithTheSameTagsDoNotMeet) {
  const SocketPair sockets;
  Recorder first(*ring);
  Recorder second(*ring);
  first.submit_timeout(never, 7);
  first.submit_receive(sockets.far.get(), make_buffer(1), 7);
  second.submit_poll(sockets.near.get(), POLLIN, 7);
  first.submit_cancel(7, 8);
  while (first.in_flight() > 0) ring->run_once();
  EXPECT_EQ(first.results, (Results{{7, -ECANCELED}, {7, -ECANCELED}, {8, 0}}));
  EXPECT_EQ(second.in_flight(7), 1U);

  first.submit_cancel(7, 9);
  ASSERT_EQ(::write(sockets.far.get(), "x", 1), 1);
  ring->run();
  EXPECT_EQ(first.results.find(9)->second, -ENOENT);
  EXPECT_EQ(second.results, (Results{{7, POLLIN}}));
}

TEST_F(RingTest, TakesFarMoreRequestsThanItsQueuesHold) {
  const SocketPair sockets;
  Recorder handler(*ring);
  Results expected;
  for (Tag tag = 0; tag < 500; ++tag) {
    handler.submit_poll(sockets.near.get(), POLLIN, tag);
    expected.emplace(tag, POLLIN);
  }
  turn();
  ASSERT_EQ(::write(sockets.far.get(), "x", 1), 1);
  ring->run();
  EXPECT_EQ(handler.results, expected);
}

TEST_F(RingTest, ABufferOutlivesItsHandlerUntilTheKernelGivesItBack) {
  const SocketPair sockets;
  std::weak_ptr<const void> memory;
  {
    Recorder handler(*ring);
    const Loan<char> buffer = make_buffer(16);
    memory = buffer.owner();
    handler.submit_receive(sockets.near.get(), buffer, 1);
    turn();
  }
  EXPECT_FALSE(memory.expired());
  ring->run();
  EXPECT_TRUE(memory.expired());
}

TEST_F(RingTest, DestroyingTheRingTakesBuffersBackFromTheKernel) {
  const SocketPair sockets;
  Recorder handler(*ring);
  handler.submit_receive(sockets.near.get(), make_buffer(16), 1);
  turn();
  ring.reset();
  EXPECT_EQ(handler.results, Results{});
  EXPECT_EQ(handler.in_flight(), 0U);

  char byte = 0;
  ASSERT_EQ(::write(sockets.far.get(), "x", 1), 1);
  EXPECT_EQ(::recv(sockets.near.get(), &byte, 1, MSG_DONTWAIT), 1) << "the ring still took it";
}

TEST_F(RingTest, ASendToAFullAndHalfClosedSocketCanBeCancelled) {
  const SocketPair sockets;
  while (::send(sockets.near.get(), "x", 1, MSG_DONTWAIT) == 1) continue;
  ASSERT_EQ(::shutdown(sockets.far.get(), SHUT_WR), 0);
  Recorder handler(*ring);
  handler.submit_send(sockets.near.get(), make_buffer(16), 1);
  handler.submit_cancel(1, 2);
  handler.submit_timeout(Clock::now() + 10s, 3);
  while (!handler.results.contains(1) && !handler.results.contains(3)) ring->run_once();
  EXPECT_TRUE(handler.results.contains(1)) << "the send is still in flight";
  ::shutdown(sockets.near.get(), SHUT_RDWR);
}

TEST_F(RingTest, ADeadHandlersRequestNeverReachesWhoeverInheritsTheDescriptor) {
  const SocketPair old_sockets;
  const SocketPair new_sockets;
  Recorder(*ring).submit_send(old_sockets.near.get(), lend("secret"), 1);
  ASSERT_GE(::dup2(new_sockets.near.get(), old_sockets.near.get()), 0);
  ring->run();
  char byte = 0;
  EXPECT_EQ(::recv(new_sockets.far.get(), &byte, 1, MSG_DONTWAIT), -1);
}

TEST_F(RingTest, ADeadHandlersCloseStillHappensAndItsAcceptClosesNothing) {
  SocketPair sockets;
  const Listener listener(resolve("127.0.0.1", 0).front(), {.blocking = true});
  const int standard_input = ::fcntl(0, F_GETFD);
  Recorder(*ring).submit_accept(listener.fd(), 1);
  Recorder(*ring).submit_close(std::move(sockets.near), 1);
  ring->run();
  char byte = 0;
  EXPECT_EQ(::recv(sockets.far.get(), &byte, 1, 0), 0);
  EXPECT_EQ(::fcntl(0, F_GETFD), standard_input);
}

TEST_F(RingTest, AHandlerMayDestroyItselfWithCompletionsStillToCome) {
  struct OneShot : Handler {
    OneShot(Ring& ring, int& calls) : Handler(ring), calls_(calls) {}
    void on_completion(Completion& /*completion*/) override {
      ++calls_;
      delete this;
    }
    int& calls_;
  };
  const SocketPair sockets;
  int calls = 0;
  auto* handler = new OneShot(*ring, calls);
  for (Tag tag = 0; tag < 3; ++tag) handler->submit_poll(sockets.near.get(), POLLOUT, tag);
  ring->run();
  EXPECT_EQ(calls, 1);
}

TEST_F(RingTest, AnExceptionLosesNoCompletion) {
  const SocketPair sockets;
  Recorder handler(*ring);
  handler.then = [](Completion& done) {
    if (done.tag == 0) throw std::runtime_error("from the handler");
  };
  for (Tag tag = 0; tag < 3; ++tag) handler.submit_poll(sockets.near.get(), POLLOUT, tag);
  EXPECT_THROW(ring->run(), std::runtime_error);
  ring->run();
  EXPECT_EQ(handler.results.size(), 3U);
}

TEST(Loan, RefusesMemoryWithNoOwnerOrOutOfBounds) {
  std::array<char, 4> local{};
  EXPECT_THROW(Loan<char>(nullptr, local), std::invalid_argument);
  EXPECT_THROW(make_buffer(4).part(2, 3), std::out_of_range);
  const Loan<const char> middle = lend("abcd").part(1, 2);
  EXPECT_EQ(std::string_view(middle.memory().data(), middle.memory().size()), "bc");
  static_assert(!std::is_convertible_v<std::span<char>, Loan<char>>);
}

}  // namespace
}  // namespace ladder::uring
