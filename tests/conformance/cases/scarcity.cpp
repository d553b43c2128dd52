// A crowd wants more memory than the system gives the server, or leaves memory behind.

#include <sys/resource.h>

#include <algorithm>

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

class Scarcity : public Conformance {
 protected:
  void SetUp() override {
    if (is_sanitized(start_under_a_limit({{"--max-connections", "900"}}))) {
      GTEST_SKIP() << "a sanitizer ends the program if memory runs out";
    }
  }

  // The server inherits a limit, as under `ulimit -d`. The test lowers it once it knows how far.
  Server& start_under_a_limit(const Flags& flags) {
    rlimit usual{};
    checked(::getrlimit(RLIMIT_DATA, &usual), "getrlimit");
    const rlimit far_off{std::min(usual.rlim_cur, rlim_t{1} << 60), usual.rlim_max};
    checked(::setrlimit(RLIMIT_DATA, &far_off), "setrlimit");
    Server& started = start(flags);
    checked(::setrlimit(RLIMIT_DATA, &usual), "setrlimit");
    return started;
  }
};

using HttpCrowd = Http;
using HttpScarcity = Http;

// Each peer sends the start of a TLS record, or as much of a request as the server has to keep.
TEST_F(Scarcity, ACrowdThatUsesUpTheMemoryDoesNotEndTheServer) {
  expect_service();
  const std::size_t descriptors = server().settled_descriptor_count();
  // Stage 01 needs room for its threads' stacks.
  server().leave_memory(subject.mechanism == "threads" ? 40 * mib : 4 * mib);

  std::string start("\x16\x03\x01\x40\x00\x01\x00\x3f\xfc", 9);
  if (!subject.uses_tls() && subject.protocol == "http") start = "GET / HTTP/1.1\r\nX: ";
  if (!subject.uses_tls() && subject.protocol == "broker") {
    start = frame(Kind::client_hello) + frame_head(Kind::message, 16 * kib);
  }
  std::vector<Peer> crowd;
  while (crowd.size() < 800) {
    crowd.emplace_back(server(), Buffer::usual, "raw peer", false);
    crowd.back().send_if_open(start + std::string(15'000, 'x'));
  }
  server().settle();
  ASSERT_FALSE(server().ended());

  for (Peer& peer : crowd) peer.reset();
  server().settle();
  server().wait_for_descriptor_count(descriptors);
  // With so little memory the broker may refuse a request, as it should.
  if (subject.protocol == "broker") server().leave_memory(64 * mib);
  expect_service();
}

TEST_F(Scarcity, AServerThatCouldAcceptNobodyDoesNotStart) {
  const Flags flags{{"--threads", "1"}};
  start_under_a_limit(flags).settle();
  // This includes the 3 MiB that it must have to spare.
  const std::size_t needed_kib = number_after(server().proc("status"), "VmData:");

  std::vector<std::string> command = server_command(flags);
  const std::string limit = "ulimit -d " + std::to_string(needed_kib - 2048);
  command.insert(command.begin(), {"sh", "-c", limit + " && exec \"$@\"", "sh"});
  Process& refused = run(command);
  EXPECT_EQ(refused.wait(), 1);
  EXPECT_EQ(refused.standard_output(), "");
  EXPECT_TRUE(contains(refused.standard_error(), "too little memory")) << refused.standard_error();
}

TEST_F(HttpScarcity, ACacheLeavesMemoryForClients) {
  constexpr int files = 24;
  const std::string content = pattern(mib - 1);
  for (int i = 0; i < files; ++i) put(std::to_string(i), content);
  if (is_sanitized(serve())) GTEST_SKIP() << "a sanitizer ends the program if memory runs out";
  HttpClient client = connect();
  EXPECT_EQ(client.get("/").body, home);
  server().leave_memory(subject.mechanism == "threads" ? 40 * mib : 12 * mib);

  // One byte is enough to have the whole file cached, and all are asked for before any expires.
  for (int i = 0; i < files; ++i) {
    ASSERT_EQ(client.get("/" + std::to_string(i), "Range: bytes=0-0\r\n").status, 206);
  }
  expect_service();
}

TEST_F(HttpCrowd, ItsMemoryIsGivenBackWhenItHasGone) {
  if (subject.uses_tls()) GTEST_SKIP() << "to fill so many sockets takes long over TLS";
  put_huge();
  if (is_sanitized(serve())) GTEST_SKIP() << "a sanitizer keeps freed memory";
  EXPECT_EQ(get("/").body, home);
  const std::size_t before = server().resident_bytes();
  std::vector<HttpClient> crowd;
  while (crowd.size() < 120) crowd.emplace_back(server(), Buffer::tiny).send(request("/huge"));
  for (HttpClient& client : crowd) client.wait_for_input();
  server().settle();
  for (HttpClient& client : crowd) client.reset();
  // The crowd held 15 MiB or more on the stages that keep a piece of the file for each client.
  wait_until("the server gives the memory back",
             [&] { return server().resident_bytes() < before + 7 * mib; });
}

}  // namespace
}  // namespace ladder::conformance
