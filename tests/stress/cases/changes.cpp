// Files that change while they are being sent.

#include "rig/stress.hpp"

namespace ladder::stress {
namespace {

using HttpChanges = Stress;

TEST_F(HttpChanges, EachReplyIsOneWholeVersionOfAReplacedFile) {
  heap_allowance = large_body_allowance();
  std::map<std::size_t, std::string> versions;
  for (const std::size_t size : {10UL, 5000UL, 200 * kib, 900 * kib, 1200 * kib}) {
    versions[size] = put("version " + std::to_string(size), pattern(size, size));
  }
  const auto replace = [&](std::size_t size) {
    std::filesystem::create_hard_link(root() / ("version " + std::to_string(size)),
                                      root() / "next");
    std::filesystem::rename(root() / "next", root() / "file");
    std::filesystem::remove(root() / "next");  // Still there if both were the same file.
  };
  replace(10);
  open();

  struct Download {
    HttpClient client;
    std::size_t size = 0;
  };
  std::list<Download> downloads;
  for (std::size_t left = amount(50, 250); left > 0 || !downloads.empty();) {
    if (left > 0 && downloads.size() < 16) {
      --left;
      replace(std::next(versions.begin(), static_cast<long>(dice.below(versions.size())))->first);
      Download& begun = downloads.emplace_back(Download{connect(Buffer::small)});
      begun.client.send(request("/file"));
      begun.size = std::stoul(begun.client.receive_head().field("content-length"));
    } else {
      Download& oldest = downloads.front();
      ASSERT_TRUE(versions.contains(oldest.size)) << oldest.size;
      ASSERT_TRUE(same_bytes(oldest.client.receive(oldest.size), versions[oldest.size]));
      downloads.pop_front();
    }
  }
}

TEST_F(HttpChanges, TruncationEndsTheDownloadsOfThatFileAndNoOthers) {
  heap_allowance = large_body_allowance();
  const std::string content = pattern(3 * mib);
  open();
  for (std::size_t round = amount(3, 10); round > 0; --round) {
    const std::string name = "cut " + std::to_string(round);
    put(name, content);
    Client bystander(server(), Buffer::small);
    bystander.ask(largest_item);
    std::vector<std::pair<HttpClient, std::size_t>> downloads;
    for (int i = 0; i < 8; ++i) {
      auto& [client, taken] = downloads.emplace_back(connect(Buffer::small), dice.below(mib));
      client.send(request("/cut%20" + std::to_string(round)));
      ASSERT_EQ(client.receive_head().status, 200);
      ASSERT_TRUE(same_bytes(client.receive(taken), content.substr(0, taken)));
    }
    const std::size_t kept = dice.below(4) == 0 ? 0 : dice.below(2 * mib);
    std::filesystem::resize_file(root() / name, kept);
    for (auto& [client, taken] : downloads) {
      // What is left of the file still comes. Then the client can tell that it has not got it all.
      const std::size_t left = rise(taken, kept);
      ASSERT_TRUE(same_bytes(client.receive(left), content.substr(taken, left)));
      EXPECT_LT(taken + left + client.drain(), content.size());
    }
    bystander.expect(largest_item);
    std::filesystem::remove(root() / name);
  }
}

}  // namespace
}  // namespace ladder::stress
