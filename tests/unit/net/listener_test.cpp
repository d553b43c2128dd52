#include "net/listener.hpp"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/mman.h>

#include <array>

#include "net/socket.hpp"

namespace ladder {
namespace {

Address any_port() {
  return resolve("127.0.0.1", 0).front();
}

Fd connect_to(const Listener& listener) {
  Fd socket(::socket(AF_INET, SOCK_STREAM, 0));
  if (::connect(socket.get(), listener.address().get(), listener.address().size) < 0) return {};
  return socket;
}

int option(const Fd& socket, int level, int name) {
  int value = -1;
  socklen_t size = sizeof value;
  ::getsockopt(socket.get(), level, name, &value, &size);
  return value;
}

TEST(Address, ReadsAndWritesBothFamilies) {
  EXPECT_EQ(resolve("127.0.0.1", 80).front().to_string(), "127.0.0.1:80");
  EXPECT_EQ(resolve("::1", 81).front().to_string(), "[::1]:81");
  EXPECT_EQ(resolve("[::1]", 82).front().to_string(), "[::1]:82");
  EXPECT_THROW(resolve("", 80), std::runtime_error);
}

TEST(Listener, AcceptedSocketsInheritItsOptions) {
  ConnectionLimit limit(1);
  const Listener listener(any_port(), {.blocking = true});
  const Fd client = connect_to(listener);
  const Accepted accepted = listener.accept(limit);
  EXPECT_EQ(option(accepted.socket, IPPROTO_TCP, TCP_NODELAY), 1);
  EXPECT_EQ(option(accepted.socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT), 256 * 1024);
  EXPECT_EQ(option(accepted.socket, SOL_SOCKET, SO_KEEPALIVE), 1);
  EXPECT_EQ(option(accepted.socket, IPPROTO_TCP, TCP_KEEPIDLE), 60);
  EXPECT_TRUE(listener.accept(limit).no_room);
}

TEST(Listener, AnEmptyQueueIsNotLackOfRoom) {
  ConnectionLimit limit(1);
  const Accepted accepted = Listener(any_port()).accept(limit);
  EXPECT_FALSE(accepted.socket);
  EXPECT_FALSE(accepted.no_room);
  EXPECT_TRUE(limit.take());
}

TEST(Listener, ASecondServerCannotSlipIntoAGroup) {
  const Listener first(any_port(), {.port = Listener::Port::share});
  EXPECT_NO_THROW(Listener(first.address(), {.port = Listener::Port::join}));
  EXPECT_THROW(Listener(first.address(), {.port = Listener::Port::share}), std::runtime_error);
}

TEST(Listener, ShutDownFreesThePortBeforeTheDescriptorIsClosed) {
  const Listener listener(any_port());
  listener.shut_down();
  EXPECT_FALSE(connect_to(listener));
  EXPECT_NO_THROW(Listener{listener.address()});
}

TEST(Socket, AResetIsToldFromAHalfClose) {
  ConnectionLimit limit(1);
  const Listener listener(any_port(), {.blocking = true});
  Fd client = connect_to(listener);
  const Accepted accepted = listener.accept(limit);
  pollfd watched{.fd = accepted.socket.get(), .events = POLLIN};

  ::shutdown(client.get(), SHUT_WR);
  ASSERT_EQ(::poll(&watched, 1, 30'000), 1);
  EXPECT_FALSE(was_reset(accepted.socket.get()));

  const ::linger reset{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(client.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  client.reset();
  watched.events = 0;
  ASSERT_EQ(::poll(&watched, 1, 30'000), 1);
  EXPECT_TRUE(was_reset(accepted.socket.get()));
  option(accepted.socket, SOL_SOCKET, SO_ERROR);
  EXPECT_TRUE(was_reset(accepted.socket.get())) << "another call may have taken the error";
}

TEST(Socket, AFilePieceIsBoundedAndAShrunkenFileIsAnError) {
  const Fd file(::memfd_create("file", 0));
  ASSERT_EQ(::write(file.get(), "0123456789", 10), 10);
  std::array<char, 4> buffer{};
  Output output;
  output.file = {file.get(), 2, 7};
  ASSERT_TRUE(read_file_piece(output, buffer));
  EXPECT_EQ(std::string_view(buffer.data(), output.size()), "2345");
  output.file = {file.get(), 10, 1};
  EXPECT_FALSE(read_file_piece(output, buffer));
}

}  // namespace
}  // namespace ladder
