#include "net/outgoing.hpp"

#include <gtest/gtest.h>

#include "net/ended_session.hpp"
#include "net/tcp_state.hpp"

namespace ladder {
namespace {

Accepted start_connecting(const Address& address, ConnectionLimit& limit) {
  Outgoing outgoing(address, never, [](const Waker&) { return std::make_unique<EndedSession>(); });
  return outgoing.start(limit, Outgoing::Socket::nonblocking);
}

// An address where nothing listens, with a port that the kernel gives to outgoing connections.
Address unused_client_address(ConnectionLimit& limit) {
  const Listener listener(resolve("127.0.0.1", 0).front(), {});
  const Accepted client = start_connecting(listener.address(), limit);
  drop_output_at_close(client.socket.get());
  return local_address(client.socket.get());
}

// The kernel chooses the very port that we call about once in 14,000 tries.
TEST(Outgoing, NeverConnectsASocketToItself) {
  ConnectionLimit limit(1);
  const Address dead = unused_client_address(limit);
  for (int tries = 0; tries < 300'000; ++tries) {
    const Accepted started = start_connecting(dead, limit);
    if (!started.socket) return;
    ASSERT_NE(local_address(started.socket.get()).port(), dead.port());
  }
  GTEST_SKIP() << "the kernel never chose that port";
}

}  // namespace
}  // namespace ladder
