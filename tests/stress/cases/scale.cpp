// Ten times the usual, and more than is allowed. Times are printed, and never judged.

#include <sys/resource.h>

#include <fstream>

#include "rig/stress.hpp"

namespace ladder::stress {
namespace {

class Scale : public Stress {
 protected:
  /// Runs `work` at the usual size and at ten times that, and reports the ratios of the times.
  void compare(const std::string& what, std::size_t usual,
               const std::function<void(std::size_t)>& work) {
    work(usual);  // To warm up.
    // Ten of the usual, so that both measurements are about as long and as noisy.
    const Cost small = cost_of([&] {
      for (int i = 0; i < 10; ++i) work(usual);
    });
    const Cost large = cost_of([&] { work(10 * usual); });
    report(fmt::format("{} from {} to {}: time x{:.1f}, server CPU x{:.1f}, peak +{:.1f} MiB", what,
                       usual, 10 * usual, 10 * large.time / small.time, 10 * large.cpu / small.cpu,
                       in_mib(peak_growth())));
  }

 private:
  struct Cost {
    Seconds time;
    Seconds cpu;
  };

  Cost cost_of(const std::function<void()>& work) {
    const auto began = Clock::now();
    const Seconds cpu = server().cpu_time();
    work();
    return {Clock::now() - began, server().cpu_time() - cpu};
  }
};

using HttpScale = Scale;
using BrokerScale = Scale;

TEST_F(HttpScale, FileSize) {
  // Zeros, which take no disk space, and a mark at the start of each MiB.
  const std::size_t usual_mib = amount(4, 32);
  const auto mark = [](std::size_t at) { return pattern(8, at); };
  for (const std::size_t size : {usual_mib, 10 * usual_mib}) {
    const std::filesystem::path path = root() / fmt::format("{}M", size);
    std::ofstream file(path);
    for (std::size_t at = 0; at < size; ++at) file.seekp(static_cast<long>(at * mib)) << mark(at);
    file.close();
    std::filesystem::resize_file(path, size * mib);
    std::ifstream(path).ignore(static_cast<long>(size * mib));  // Into the page cache.
  }
  open();
  HttpClient client = connect();
  std::string expected(mib, '\0');
  compare("file MiB", usual_mib, [&](std::size_t size) {
    client.send(request(fmt::format("/{}M", size)));
    ASSERT_EQ(client.receive_head().field("content-length"), std::to_string(size * mib));
    for (std::size_t at = 0; at < size; ++at) {
      ASSERT_TRUE(same_bytes(client.receive(mib), expected.replace(0, 8, mark(at))));
    }
  });
  expect_peak_within(4 * mib);
}

TEST_F(BrokerScale, MessageSize) {
  heap_allowance = large_body_allowance();
  open();
  BrokerPeer client = new_client(server());
  const std::string bytes = pattern(16 * mib);
  compare("message KiB", amount(400, 1600), [&](std::size_t size) {
    const std::string body = bytes.substr(0, size * kib);
    client.send(message(body));
    client.expect_message(body);
  });
  // The request, the reply and the pool.
  expect_peak_within(2 * bytes.size() + large_body_allowance());
}

TEST_F(Scale, PipelineDepth) {
  open(is_http() ? Flags{} : Flags{{"--max-buffered", "4M"}, {"--max-message", "1M"}});
  Client client(server());
  client.ask(0);
  const std::size_t answer_bytes = client->receive_through(item_body(0)).size();
  compare("pipeline depth", amount(200, 3000), [&](std::size_t depth) {
    client->send_while_receiving(repeated(item_request(0), depth));
    const std::string answers = client->receive(depth * answer_bytes);
    for (std::size_t end = answer_bytes; end <= answers.size(); end += answer_bytes) {
      ASSERT_TRUE(std::string_view(answers).substr(0, end).ends_with(item_body(0))) << end;
    }
  });
  expect_peak_within(is_http() ? 4 * mib : 8 * mib);
}

TEST_F(BrokerScale, QueueLength) {
  constexpr std::size_t clients = 10;
  constexpr std::size_t bookkeeping_bytes = 192;  // What --max-buffered counts beside each body.
  const std::size_t usual = amount(500, 5000);
  open_empty();
  const std::size_t heap = heap_bytes();
  compare("queue length", usual, [&](std::size_t length) {
    Clients waiting = gather(server(), clients);
    const std::string requests = repeated(item_request(0), length / clients);
    for (Client& client : waiting) client->deliver(requests);
    EXPECT_LE(rise(heap, heap_bytes()), length * (item_sizes[0] + bookkeeping_bytes) + 2 * mib);
    EchoWorker worker(server());
    for (Client& client : waiting) EXPECT_BYTES(client->receive(requests.size()), requests);
    worker.dismiss();
    waiting.clear();
    wait_until_all_have_left();
  });
}

class Capped : public Stress {
 protected:
  // Room for a few threads' stacks, which count in full, and for the broker's budget.
  static constexpr std::size_t cap = 96 * mib;

  void open_capped(const Flags& flags = {}) {
    open(flags);
    if (sanitized) return;
    const rlim_t most = number_after(server().proc("status"), "VmData:") * kib + cap;
    const rlimit limit{most, most};
    checked(::prlimit(server().pid(), RLIMIT_DATA, &limit, nullptr), "prlimit");
  }

  /// Sends `start`, then `filler` over and over until the server answers.
  void send_until_refused(Peer& peer, const std::string& start, const std::string& filler) {
    const std::string block = repeated(filler, 64 * kib / filler.size());
    const auto began = Clock::now();
    peer.send(start);
    for (std::size_t sent = 0; !peer.has_input(); sent += block.size()) {
      if (sent > cap) throw Failure("the server takes input without end");
      peer.send(block);
    }
    slowest_ = std::max<Seconds>(slowest_, Clock::now() - began);
  }

  void report_refusals() {
    report(fmt::format("under a cap of {} MiB: the slowest refusal took {:.3f} s, peak +{:.1f} MiB",
                       cap / mib, slowest_.count(), in_mib(peak_growth())));
  }

 private:
  Seconds slowest_{};
};

class HttpCappedScale : public Capped {};
class BrokerCappedScale : public Capped {};

TEST_F(HttpCappedScale, EndlessInputIsRefused) {
  open_capped();
  const std::string start = "GET /0 HTTP/1.1\r\nHost: localhost\r\n";
  const std::string endless = "Content-Length: 1000000000000000\r\n";
  const std::vector<std::tuple<std::string, std::string, int>> cases{
      {"GET /", "a", 414},
      {start + "Name: ", "a", 431},
      {start, "Name: value\r\n", 431},
      {request("/0", endless, "POST"), "a", 405},
      {request("/0", "Transfer-Encoding: chunked\r\n", "POST"), "1\r\na\r\n", 405}};
  for (std::size_t round = amount(2, 20); round > 0; --round) {
    for (const auto& [first, filler, status] : cases) {
      HttpClient client = connect();
      send_until_refused(client, first, filler);
      EXPECT_EQ(client.receive_reply().status, status) << first;
    }
  }
  // A GET's body has no limit, as it is not kept.
  HttpClient client = connect();
  client.send(request("/0", fmt::format("Content-Length: {}\r\n", 2 * cap)));
  const std::string block(mib, 'a');
  for (std::size_t sent = 0; sent < 2 * cap; sent += mib) client.send(block);
  EXPECT_EQ(client.receive_reply().body, item_body(0));
  report_refusals();
}

TEST_F(BrokerCappedScale, OversizedFramesAreRefused) {
  open_capped({{"--max-buffered", "32M"}});
  for (std::size_t round = amount(2, 20); round > 0; --round) {
    for (const Kind kind : {Kind::message, Kind::tagged_message, Kind::event}) {
      for (const std::uint64_t length : {17 * mib, 4 * gib + 1, UINT64_MAX}) {
        BrokerPeer client(server());
        send_until_refused(client, frame(Kind::client_hello) + frame_head(kind, length), "a");
        client.expect_goodbye(Code::too_large);
      }
    }
  }
  report_refusals();
}

}  // namespace
}  // namespace ladder::stress
