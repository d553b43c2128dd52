// A crowd wants more memory than the system gives the server, or leaves memory behind.

#include <sys/resource.h>

#include <algorithm>

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

class Scarcity : public Conformance {
 protected:
  void SetUp() override {
    // The server inherits a limit, as under `ulimit -d`. The test lowers it once it knows how far.
    rlimit usual{};
    ASSERT_EQ(::getrlimit(RLIMIT_DATA, &usual), 0);
    const rlimit far_off{std::min(usual.rlim_cur, rlim_t{1} << 60), usual.rlim_max};
    ASSERT_EQ(::setrlimit(RLIMIT_DATA, &far_off), 0);
    const bool sanitized = is_sanitized(start({{"--max-connections", "900"}}));
    ASSERT_EQ(::setrlimit(RLIMIT_DATA, &usual), 0);
    if (sanitized) GTEST_SKIP() << "a sanitizer ends the program if memory runs out";
  }
};

using HttpCrowd = Http;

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
