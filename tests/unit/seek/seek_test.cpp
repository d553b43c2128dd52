#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <thread>

#include "link.hpp"

namespace ladder {
namespace {

using Ranges = std::vector<Holes::Range>;
using Seek = OnBothPaths;
INSTANTIATE_TEST_SUITE_P(, Seek, both_paths, path_name);

int in_kernel(const Link& link) {
  int bytes = 0;
  check(::ioctl(link.socket.fd(), FIONREAD, &bytes), "FIONREAD");
  return bytes;
}

bool readable(const Link& link, int timeout_ms) {
  pollfd watch{.fd = link.socket.fd(), .events = POLLIN};
  return ::poll(&watch, 1, timeout_ms) == 1;
}

std::string numbered(std::size_t size) {
  std::string bytes;
  while (bytes.size() < size) bytes += std::to_string(bytes.size()) + ' ';
  return bytes.substr(0, size);
}

void reset_by_peer(Link& link) {
  const linger abort{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(link.peer.get(), SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
  link.peer.reset();
}

TEST_P(Seek, TakesThePreferredPathIfTheKernelHasIt) {
  const Link link(GetParam());
  const int zero = 0;
  const bool has_it = ::setsockopt(link.peer.get(), SOL_SOCKET, SO_PEEK_OFF, &zero, 4) == 0;
  EXPECT_EQ(link.socket.path(), has_it ? GetParam() : Path::copy_prefix);
}

TEST_P(Seek, HolesAreSkippedMergedAndDiscardedAtTheFront) {
  Link link(GetParam());
  link.send("0123456789");
  EXPECT_EQ(link.receive(2, 2), "23");
  EXPECT_EQ(link.receive(2, 4), "67");
  EXPECT_EQ(link.socket.holes().ranges(), (Ranges{{2, 2}, {6, 2}}));
  EXPECT_EQ(link.receive(6, 0, MSG_PEEK), "014589");
  EXPECT_EQ(link.receive(2, 2), "45");
  EXPECT_EQ(link.socket.holes().ranges(), (Ranges{{2, 6}}));
  EXPECT_EQ(in_kernel(link), 10);

  EXPECT_EQ(link.receive(2, 0), "01");
  EXPECT_EQ(link.socket.holes().ranges(), Ranges{});
  EXPECT_EQ(in_kernel(link), 2);
  EXPECT_EQ(link.receive(9, 0, 0), "89");
}

TEST_P(Seek, WaitsForAnOffsetFarBeyondTheFirstBuffer) {
  Link link(GetParam());
  const std::string stream = numbered(1'700'000);
  const std::jthread sender([&] { link.send(stream); });
  EXPECT_TRUE(link.receive(100'000, 1'600'000) == stream.substr(1'600'000));
  EXPECT_TRUE(link.receive(1'600'000, 0) == stream.substr(0, 1'600'000));
}

TEST_P(Seek, AFullBufferIsAnErrorAndLosesNothing) {
  const std::string stream = numbered(1'000'000);
  for (const int receive_buffer : {1, 16'384, 150'000}) {
    Link link(GetParam(), receive_buffer);
    const std::jthread sender([&] { link.send(stream); });
    EXPECT_EQ(link.receive(1, 900'000), Link::failure(ENOBUFS)) << receive_buffer;
    EXPECT_TRUE(link.receive(stream.size(), 0) == stream) << receive_buffer;
  }
}

TEST_P(Seek, HolesAloneCanFillTheBuffer) {
  Link link(GetParam(), 16'384);
  const std::string stream = numbered(200'000);
  const std::jthread sender([&] { link.send(stream); });
  const std::string behind = link.receive(stream.size() - 1, 1);
  ASSERT_LT(behind.size(), stream.size() - 1);
  std::string taken = behind;
  // A segment may have been on its way when the kernel first called the buffer full.
  for (std::string more; (more = link.receive(1000, 1)) != Link::failure(ENOBUFS);) taken += more;
  const std::string first = link.receive(1, 0);
  EXPECT_TRUE(first + taken + link.receive(stream.size() - 1 - taken.size(), 0) == stream);
}

TEST_P(Seek, AnEventLoopSleepsUntilTheOffsetArrives) {
  Link link(GetParam());
  check(::fcntl(link.socket.fd(), F_SETFL, O_NONBLOCK), "fcntl");
  link.send("ahead");
  ASSERT_TRUE(readable(link, -1));
  EXPECT_EQ(link.receive(1, 5), Link::failure(EAGAIN));
  EXPECT_FALSE(readable(link, 0));

  link.send("!");
  ASSERT_TRUE(readable(link, -1));
  EXPECT_EQ(link.receive(1, 5), "!");
  EXPECT_EQ(link.receive(4, 0), "ahea");
  EXPECT_TRUE(readable(link, 0));
}

TEST_P(Seek, AnEventLoopHearsOfAFullBuffer) {
  Link link(GetParam(), 16'384);
  const std::string stream = numbered(200'000);
  const std::jthread sender([&] { link.send(stream); });
  std::string result;
  std::size_t turns = 0;
  while ((result = link.receive(1, 150'000, MSG_DONTWAIT)) == Link::failure(EAGAIN)) {
    readable(link, -1);
    ++turns;
  }
  EXPECT_EQ(result, Link::failure(ENOBUFS));
  EXPECT_LT(turns, 10);
  EXPECT_TRUE(link.receive(stream.size(), 0) == stream);
}

TEST_P(Seek, HonoursTheSocketsTimeout) {
  Link link(GetParam());
  link.send("ab");
  ASSERT_TRUE(readable(link, -1));
  const timeval timeout{.tv_usec = 10'000};
  ::setsockopt(link.socket.fd(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  EXPECT_EQ(link.receive(1, 2), Link::failure(EAGAIN));
  EXPECT_EQ(link.receive(5, 1), "b");
}

TEST_P(Seek, TheEndOfTheStreamIsZeroAndWhatLiesAheadStays) {
  Link link(GetParam());
  link.send("abc");
  link.peer.reset();
  EXPECT_EQ(link.receive(1, 3), "");
  EXPECT_EQ(link.receive(1, 1000), "");
  EXPECT_EQ(link.receive(5, 2), "c");
  EXPECT_EQ(link.receive(5, 0), "ab");
  EXPECT_EQ(link.receive(5, 0), "");
}

TEST_P(Seek, AResetIsNeverTakenForTheEndOfTheStream) {
  Link link(GetParam());
  link.send("abc");
  reset_by_peer(link);
  EXPECT_EQ(link.receive(5, 2), "c");
  EXPECT_EQ(link.receive(1, 2), Link::failure(ECONNRESET));
  EXPECT_EQ(link.receive(5, 0), "ab");
  EXPECT_EQ(link.receive(1, 0), Link::failure(ECONNRESET));
}

TEST_P(Seek, AResetAfterTheEndOfTheStreamIsNoError) {
  Link link(GetParam());
  link.send("abc");
  ::shutdown(link.peer.get(), SHUT_WR);
  reset_by_peer(link);
  EXPECT_EQ(link.receive(1, 3), "");
  EXPECT_EQ(link.receive(5, 0), "abc");
}

TEST_P(Seek, RefusesWhatItCannotDo) {
  Link link(GetParam());
  EXPECT_EQ(link.receive(1, 0, MSG_OOB), Link::failure(EINVAL));
  EXPECT_EQ(link.receive(1, SIZE_MAX), Link::failure(ENOBUFS));
  EXPECT_EQ(link.receive(0, 7), "");
  EXPECT_THROW(SeekableSocket(Fd(::socket(AF_UNIX, SOCK_STREAM, 0))), std::invalid_argument);
}

}  // namespace
}  // namespace ladder
