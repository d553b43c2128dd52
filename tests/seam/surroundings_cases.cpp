// What a Session may ask of its surroundings, on every stage. The Sessions are in
// calling_sessions.hpp.

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <csignal>

#include "fixture.hpp"
#include "net/job.hpp"

namespace ladder::conformance {
namespace {

// A port of the test's own on 127.0.0.1, for the server to connect to.
class Port {
 public:
  enum class Kind { listens, refuses, is_silent };

  explicit Port(Kind kind) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    checked(::bind(socket_.get(), generic, size), "bind");
    checked(::getsockname(socket_.get(), generic, &size), "getsockname");
    number_ = ntohs(address.sin_port);

    if (kind == Kind::listens) checked(::listen(socket_.get(), 16), "listen");
    // One connection fills a backlog of 0, and the kernel then drops each SYN.
    if (kind == Kind::is_silent) {
      checked(::listen(socket_.get(), 0), "listen");
      checked(::connect(filler_.get(), generic, size), "connect");
    }
  }

  int number() const { return number_; }
  Fd accept() const {
    return Fd(checked(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept"));
  }

 private:
  // An accepted socket inherits the timeout.
  static Fd new_socket() {
    Fd socket(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
    const timeval patience{static_cast<time_t>(subject.patience.count()), 0};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return socket;
  }

  Fd socket_ = new_socket();
  Fd filler_ = new_socket();
  int number_ = 0;
};

std::string receive(const Fd& socket) {
  std::array<char, 64> bytes{};
  const int got = checked(::recv(socket.get(), bytes.data(), bytes.size(), 0), "recv");
  return {bytes.data(), static_cast<std::size_t>(got)};
}

void send(const Fd& socket, std::string_view bytes) {
  checked(::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), "send");
}

std::string connect_command(const char* manner, const Port& port, int milliseconds = 600'000) {
  return fmt::format("connect {} {} {}", manner, port.number(), milliseconds);
}

std::string line_for(std::errc error) {
  return std::make_error_code(error).message() + "\n";
}

std::string ask(Peer& peer, const std::string& command) {
  peer.send(command);
  return peer.receive_through("\n");
}

class Surroundings : public OddServer {
 protected:
  std::size_t times_logged(std::string_view line) {
    const std::string log = server().standard_error();
    std::size_t count = 0;
    for (auto at = log.find(line); at != std::string::npos; at = log.find(line, at + 1)) ++count;
    return count;
  }
  void wait_for_log(const std::string& line, std::size_t times = 1) {
    wait_until("the log has " + printable(line), [&] { return times_logged(line) >= times; });
  }
};

TEST_F(Surroundings, ASessionLearnsItsPeersAddress) {
  Peer one(serve("caller"));
  Peer two(server());
  const std::string address = ask(one, "who");
  EXPECT_TRUE(address.starts_with("127.0.0.1:")) << address;
  EXPECT_NE(address, ask(two, "who"));
}

TEST_F(Surroundings, AnOutgoingConnectionCarriesBytesBothWaysAndOutlastsItsConnectDeadline) {
  const Port port(Port::Kind::listens);
  Peer peer(serve("caller"));
  peer.send(connect_command("speak", port));
  EXPECT_EQ(receive(port.accept()), "hello\n");

  // This one sends nothing, so only the kernel knows at the deadline that it is connected.
  peer.send(connect_command("listen", port, 50 * test::slowdown()));
  const Fd quiet = port.accept();
  const Port silent(Port::Kind::is_silent);
  EXPECT_EQ(ask(peer, connect_command("listen", silent, 60 * test::slowdown())),
            line_for(std::errc::timed_out));
  send(quiet, "still here\n");
  EXPECT_EQ(peer.receive_through("\n"), "still here\n");
}

TEST_F(Surroundings, AFailedConnectHasANamedErrorWhateverTheSessionWaitsFor) {
  const Port refusing(Port::Kind::refuses);
  const Port silent(Port::Kind::is_silent);
  Peer peer(serve("caller"));
  ask(peer, "who");
  const std::size_t descriptors = server().settled_descriptor_count();
  for (const char* manner : {"speak", "listen", "wait", "end"}) {
    EXPECT_EQ(ask(peer, connect_command(manner, refusing)), line_for(std::errc::connection_refused))
        << manner;
    EXPECT_EQ(ask(peer, connect_command(manner, silent, 30)), line_for(std::errc::timed_out))
        << manner;
  }
  server().wait_for_descriptor_count(descriptors);
}

// The kernel sends the SYN again after a second, and by then the backlog has room.
TEST_F(Surroundings, OutputAndAHalfCloseWaitForASlowConnect) {
  const Port for_output(Port::Kind::is_silent);
  const Port for_end(Port::Kind::is_silent);
  Peer peer(serve("caller"));
  peer.deliver(connect_command("speak", for_output));
  peer.deliver(connect_command("end", for_end));
  for_output.accept();
  for_end.accept();

  EXPECT_EQ(receive(for_output.accept()), "hello\n");
  const Fd ended = for_end.accept();
  EXPECT_EQ(receive(ended), "");
  send(ended, "heard\n");
  EXPECT_EQ(peer.receive_through("\n"), "heard\n");
}

TEST_F(Surroundings, OutgoingConnectionsCountAgainstTheLimit) {
  const Port port(Port::Kind::listens);
  const Port refusing(Port::Kind::refuses);
  Peer peer(serve("caller", {{"--max-connections", "2"}, {"--threads", "1"}}));
  peer.send(connect_command("speak", port));
  Fd first = port.accept();
  EXPECT_EQ(ask(peer, connect_command("speak", port)), line_for(std::errc::too_many_files_open));

  first.reset();
  wait_until("the first connection has given back its room", [&] {
    return ask(peer, connect_command("speak", refusing)) == line_for(std::errc::connection_refused);
  });
}

TEST_F(Surroundings, AJobsResultOrItsErrorWakesTheSessionAndNoThreadStartsBeforeThat) {
  Peer peer(serve("caller"));
  ask(peer, "who");
  server().settle();
  const std::size_t threads = server().threads().size();
  EXPECT_EQ(ask(peer, "resolve 127.0.0.1 80"), "127.0.0.1:80\n");
  EXPECT_EQ(ask(peer, "throw"), "thrown\n");
  EXPECT_GT(server().threads().size(), threads);
}

TEST_F(Surroundings, AFullPoolRefusesAndTheJobsOfASessionThatHasGoneAreDropped) {
  Peer holder(serve("caller"));
  Peer other(server());
  EXPECT_EQ(ask(holder, "hold 5000"), std::to_string(max_pool_jobs) + "\n");
  wait_for_log("job started\n", max_pool_threads);
  EXPECT_EQ(ask(other, "hold 1"), "0\n");

  holder.reset();
  wait_for_log("job ended\n", max_pool_threads);
  EXPECT_EQ(ask(other, "resolve 127.0.0.1 80"), "127.0.0.1:80\n");
  EXPECT_EQ(times_logged("job started\n"), max_pool_threads);
}

TEST_F(Surroundings, ShutdownEndsAConnectRefusesANewOneAndWaitsForAJob) {
  const Port silent(Port::Kind::is_silent);
  Peer peer(serve("caller"));
  peer.deliver(connect_command("listen", silent));
  peer.deliver(fmt::format("connect-at-stop - {}", silent.number()));
  EXPECT_EQ(ask(peer, "hold 1"), "1\n");
  wait_for_log("job started\n");

  server().ask_to_stop(SIGTERM);
  peer.drain();
  peer.close();
  expect_exit(server(), 0);
  EXPECT_EQ(times_logged(line_for(std::errc::operation_canceled)), 1U);
  EXPECT_EQ(times_logged("job ended\n"), 1U);
  EXPECT_EQ(times_logged(overdue_notice), 0U);
}

// Both FINs have passed while the Session still wants no input, which poll() calls a hang-up.
TEST_F(Surroundings, InputGoesOnAfterTheOutputHasEnded) {
  Peer peer(serve("half-closer"));
  EXPECT_EQ(peer.receive_through("\n"), "bye\n");
  peer.expect_end();
  peer.send(pattern(50'000));
  peer.half_close();
  wait_for_log("got 50000\n");
}

TEST_F(Surroundings, ASessionMayEndWithAReset) {
  Peer peer(serve("caller"));
  peer.send("reset");
  try {
    peer.expect_end();
    ADD_FAILURE() << "the connection ended in good order";
  } catch (const Failure& failure) {
    EXPECT_TRUE(contains(failure.what(), "got a reset")) << failure.what();
  }
}

}  // namespace
}  // namespace ladder::conformance
