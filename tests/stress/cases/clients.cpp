// Peers that trickle, never read, or reset.

#include "rig/stress.hpp"

namespace ladder::stress {
namespace {

using BadClients = Stress;
using BrokerBadPeers = Stress;

TEST_F(BadClients, ThatTrickleAreAllServed) {
  open();
  struct Trickler {
    Client client;
    std::size_t item;
    std::string_view unsent;
  };
  std::list<Trickler> tricklers;
  while (tricklers.size() < amount(100, 300)) {
    const std::size_t item = dice.below(small_items);
    tricklers.push_back({Client(server()), item, item_request(item)});
  }
  for (std::size_t pass = 0; !tricklers.empty(); ++pass) {
    tricklers.remove_if([&](Trickler& one) {
      // A few bytes at a time, and more in the middle of a long body.
      const std::size_t most = pass < 8 ? 2 : 2 + one.unsent.size() / 2;
      const std::string_view piece = one.unsent.substr(0, 1 + dice.below(most));
      one.client->send(piece);
      one.unsent.remove_prefix(piece.size());
      if (one.unsent.empty()) one.client.expect(one.item);
      return one.unsent.empty();
    });
    witness().expect_progress();
  }
}

TEST_F(BadClients, ThatNeverReadCostBoundedMemory) {
  constexpr std::size_t budget = 32 * mib;
  heap_allowance = large_body_allowance();
  open(is_http() ? Flags{} : Flags{{"--max-buffered", "32M"}, {"--max-message", "2M"}});
  const std::string requests = repeated(item_request(largest_item), is_http() ? 5000 : 1);
  const std::size_t heap = heap_bytes();

  Clients deaf = gather(server(), amount(20, 60), Buffer::small);
  std::vector<std::size_t> sent(deaf.size());
  for (bool moved = true; std::exchange(moved, false); witness().expect_progress()) {
    std::size_t* count = sent.data();
    for (Client& client : deaf) {
      const std::size_t more =
          client->send_some(std::string_view(requests).substr(*count % requests.size()));
      moved = moved || more > 0;
      ASSERT_LT(*count++ += more, 64 * mib) << "the server reads what it cannot answer";
    }
  }
  // For each connection, a piece of a file, some input and a framework's copies of both.
  const std::size_t held = rise(heap, heap_bytes());
  EXPECT_LE(held, (is_http() ? 0 : budget) + large_body_allowance() + deaf.size() * 512 * kib);
  report(fmt::format("{} clients that never read: heap +{:.1f} MiB", deaf.size(), in_mib(held)));
  for (Client& client : deaf) client->reset();
}

TEST_F(BadClients, ThatResetAfterAnyByteHarmNobody) {
  open();
  const std::string hello = is_http() ? "" : frame(Kind::client_hello);
  const std::string script = hello + item_request(2) + item_request(4);
  const std::size_t answers = is_http() ? 2 * 150 + item_sizes[4] : script.size() - hello.size();
  for (std::size_t sent = 0; sent <= script.size(); ++sent) {
    Peer peer(server());
    peer.send(script.substr(0, sent));
    wait_until("the server reads what was sent",
               [&] { return peer.far_end().value_or(Peer::FarEnd{}).unread_bytes == 0; });
    peer.reset();
  }
  for (std::size_t read = 0; read <= answers; read += amount(7, 1)) {
    Peer peer(server());
    peer.send(script);
    peer.receive(read);
    peer.reset();
  }
}

TEST_F(BadClients, ThatResetInThousandsLeaveNothingBehind) {
  open();
  const std::size_t visits = amount(125, 600);
  const auto storm = [&] {
    in_parallel(8, dice, [&](Dice& own) {
      for (std::size_t i = 0; i < visits; ++i) visit_and_reset(server(), own, small_items);
    });
    Client(server()).fetch(0);  // It was behind all the others in the listener's queue.
    wait_until_all_have_left();
    return heap_bytes();
  };
  // The first fills the tables and the stocks of spare buffers.
  const std::size_t warm = storm();
  const std::size_t growth = rise(warm, storm());
  EXPECT_LE(growth, 768 * kib);
  report(fmt::format("{} more resets: heap +{} KiB", 8 * visits, growth / kib));
}

TEST_F(BrokerBadPeers, WorkersThatResetAfterAnyByteLoseNoRequest) {
  open_empty();
  BrokerPeer client = new_client(server());
  const std::string& job = item_request(4);
  // First within the job, then within the reply.
  for (std::size_t point = 0; point < 2 * job.size(); point += amount(7, 1)) {
    BrokerPeer quitter(server(), Buffer::usual, "worker");
    quitter.send(frame(Kind::worker_hello));
    client.send(job);
    quitter.wait_for_input();
    quitter.receive(std::min(point, job.size()));
    quitter.send(job.substr(0, rise(job.size(), point)));
    BrokerPeer heir(server(), Buffer::usual, "worker");
    heir.send(frame(Kind::worker_hello));
    quitter.reset();
    heir.echo(item_body(4));
    client.expect_message(item_body(4));
    heir.half_close();
    heir.drain();
  }
  client.expect_silence();
}

TEST_F(BrokerBadPeers, SubscribersThatNeverReadCostBoundedMemory) {
  constexpr std::size_t budget = 8 * mib;
  heap_allowance = large_body_allowance();
  open({{"--max-topic-bytes", "8M"}});
  const auto subscribe = [](BrokerPeer& peer, const std::string& topic) {
    peer.send(frame(Kind::subscribe, topic));
    EXPECT_EQ(peer.receive_payload(Kind::subscribe), topic);
  };
  std::vector<BrokerPeer> deaf;
  for (int i = 0; i < 40; ++i) {
    deaf.emplace_back(server(), Buffer::small).send(frame(Kind::client_hello));
    subscribe(deaf.back(), std::string(1, static_cast<char>('a' + i % 10)));
  }
  BrokerPeer publisher(server());
  publisher.send(frame(Kind::client_hello));
  const std::string body = pattern(20'000);
  const std::size_t events = amount(5000, 15'000);
  for (std::size_t i = 0; i < events; ++i) {
    const char topic = static_cast<char>('a' + dice.below(10));
    publisher.send(frame(Kind::event, std::string{'\1', topic} + body));
  }
  subscribe(publisher, "all of that has been read");
  expect_peak_within(4 * budget + deaf.size() * 512 * kib);
  report(fmt::format("{:.0f} MiB of events to {} subscribers that never read: peak +{:.1f} MiB",
                     in_mib(events * body.size()), deaf.size(), in_mib(peak_growth())));
  for (BrokerPeer& peer : deaf) peer.reset();
}

}  // namespace
}  // namespace ladder::stress
