// --log and other messages, when standard error does not take what is written to it.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

class BlockedLog : public Conformance {
 protected:
  void SetUp() override {
    int ends[2];
    checked(::pipe2(ends, O_CLOEXEC), "pipe2");
    use(ends);
  }

  void use(const int (&ends)[2]) {
    reader_ = Fd(ends[0]);
    writer_ = Fd(ends[1]);
    checked(::fcntl(reader_.get(), F_SETFL, O_NONBLOCK), "fcntl");
  }

  void serve() { start({{"--log", ""}}, {.standard_error = writer_.get()}); }

  // Makes the server log about 3 MB, which is more than it keeps. Returns the number of lines.
  std::size_t flood() {
    if (subject.protocol == "http") {
      HttpClient client(server());
      for (int i = 0; i < 800; ++i) client.get("/" + std::string(990, '"'));
      return 800;
    }
    // With no worker, each request is logged when its client leaves.
    for (int i = 0; i < 5; ++i) {
      BrokerPeer client = new_client(server());
      client.send(repeated(message(""), 10'000) + frame(Kind::lagged));
      client.expect_goodbye(Code::bad_frame);
    }
    return 5 * 10'001;
  }

  // Reads all that has come, and returns how many lines it holds or says were dropped.
  std::size_t account() {
    std::string bytes(64 * kib, '\0');
    for (ssize_t got = 0; (got = ::read(reader_.get(), bytes.data(), bytes.size())) > 0;) {
      log_.append(bytes, 0, got);
    }
    std::istringstream lines(log_.substr(0, log_.rfind('\n') + 1));
    log_.erase(0, log_.rfind('\n') + 1);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('[') || line.starts_with("peer ")) ++kept_;
      if (contains(line, " log lines were dropped")) dropped_ += number_after(line, ": ");
    }
    return kept_ + dropped_;
  }

  Fd reader_;
  Fd writer_;
  std::string log_;
  std::size_t kept_ = 0;
  std::size_t dropped_ = 0;
};

TEST_F(BlockedLog, AFullPipeStallsNobodyAndEveryLineIsAccountedFor) {
  serve();
  const std::size_t lines = flood();
  EXPECT_EQ(::fcntl(writer_.get(), F_GETFL) & O_NONBLOCK, 0) << "a shell shares this flag";
  wait_until("the log accounts for every line", [&] { return account() >= lines; });
  EXPECT_EQ(account(), lines);
  EXPECT_GT(dropped_, 0U);
  expect_service();
  wait_until("the log goes on", [&] { return account() == lines + 1; });
}

TEST_F(BlockedLog, APipeThatIsAlreadyNonBlockingLosesNoLineUncounted) {
  checked(::fcntl(writer_.get(), F_SETFL, O_NONBLOCK), "fcntl");
  serve();
  const std::size_t lines = flood();
  wait_until("the log accounts for every line", [&] { return account() == lines; });
}

TEST_F(BlockedLog, AFullPipeGetsTheCountAtExit) {
  serve();
  const std::size_t lines = flood();
  server().ask_to_stop(SIGTERM);
  EXPECT_EQ(server().wait(), 0);
  EXPECT_EQ(account(), lines);
  EXPECT_EQ(log_, "") << "a line was cut";
}

// This is what systemd's journal gives a service. It cannot be made to take the count.
TEST_F(BlockedLog, AFullSocketDoesNotHoldUpTheExit) {
  int ends[2];
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "socketpair");
  use(ends);
  serve();
  flood();
  server().ask_to_stop(SIGTERM);
  EXPECT_EQ(server().wait(), 0);
}

// Every server says that it has lowered --max-connections.
TEST_F(BlockedLog, WithoutTheFlagAMessageStallsNobodyAndIsNotLost) {
  const std::string filling(checked(::fcntl(writer_.get(), F_GETPIPE_SZ), "fcntl"), '\n');
  ASSERT_EQ(::write(writer_.get(), filling.data(), filling.size()), std::ssize(filling));
  start({}, {.standard_error = writer_.get(), .descriptor_limit = 128});
  expect_service();
  std::string said;
  wait_until("the message comes", [&] {
    std::string bytes(64 * kib, '\0');
    said.append(bytes, 0, std::max<ssize_t>(::read(reader_.get(), bytes.data(), bytes.size()), 0));
    return contains(said, "--max-connections is lowered");
  });
}

TEST_F(BlockedLog, AClosedPipeEndsNothing) {
  serve();
  reader_ = Fd();
  expect_service();
  expect_service();
  server().settle();
}

TEST_F(BlockedLog, AFileThatCannotGrowGetsTheCountWhenItCan) {
  start({{"--log", ""}});
  rlimit usual{};
  checked(::prlimit(server().pid(), RLIMIT_FSIZE, nullptr, &usual), "prlimit");
  const rlimit nothing{0, usual.rlim_max};
  checked(::prlimit(server().pid(), RLIMIT_FSIZE, &nothing, nullptr), "prlimit");
  expect_service();
  expect_service();
  server().settle();
  checked(::prlimit(server().pid(), RLIMIT_FSIZE, &usual, nullptr), "prlimit");
  expect_service();
  server().settle();
  EXPECT_TRUE(contains(server().standard_error(), ": 2 log lines were dropped"));
}

}  // namespace
}  // namespace ladder::conformance
