// Passes messages from an Outbox to an Inbox. See "Predict, then measure" in README.md.

#include <chrono>
#include <cstdio>
#include <string>

#include "broker/inbox.hpp"
#include "broker/outbox.hpp"

namespace {

using namespace ladder::broker;
using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::duration<double, std::nano>;

// Returns how many messages the piece completes.
double take_in(Inbox& inbox, BodyPool& pool, const iovec& piece) {
  double messages = 0;
  inbox.lend({static_cast<const char*>(piece.iov_base), piece.iov_len});
  while (inbox.header() && (inbox.is_open() || inbox.can_open())) {
    if (!inbox.is_open()) inbox.open(pool);
    if (!inbox.finish()) break;
    ++messages;
  }
  inbox.keep();
  return messages;
}

void measure(std::size_t size) {
  BodyPool pool;
  const Body body = pool.copy(std::string(size, 'x'));
  Queue<Message> all;
  for (int count = 0; count < 8192; ++count) all.push_back({.body = body});
  Outbox outbox(pool);
  outbox.add(std::move(all));

  Inbox inbox;
  Nanoseconds out{};
  Nanoseconds in{};
  double writes = 0;
  double messages = 0;
  while (!outbox.empty()) {
    const auto start = Clock::now();
    const ladder::Output output = outbox.output();
    const auto middle = Clock::now();
    for (const iovec& piece : output.pieces()) messages += take_in(inbox, pool, piece);
    in += Clock::now() - middle;
    out += middle - start;
    outbox.sent(output.size());
    ++writes;
  }
  std::printf("%8zu %18.0f %12.0f %12.0f\n", size, messages / writes, out.count() / messages,
              in.count() / messages);
}

}  // namespace

int main() {
  std::puts("   bytes   messages a write    Outbox ns     Inbox ns");
  for (const std::size_t size : {4, 256, 4096, 4097, 65'536, 1'048'576}) measure(size);
}
