// A large file that many ask for. A server with a cache may send such a file in a way of its own.

#include <sys/syscall.h>

#include <list>

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

class HttpPopularFile : public Http {
 protected:
  static constexpr int often = 12;

  // A connection stays on one thread, and so with one cache.
  HttpClient frequent_client() {
    HttpClient client = connect();
    for (int i = 0; i < often; ++i) client.ask(request("/file", "Range: bytes=0-0\r\n"));
    return client;
  }

  const std::string content = put("file", pattern(mib - 321));
};

TEST_F(HttpPopularFile, ArrivesWholeAndInRanges) {
  serve();
  HttpClient client = frequent_client();
  EXPECT_BYTES(client.get("/file").body, content);
  EXPECT_BYTES(client.get("/file", "Range: bytes=4097-700000\r\n").body,
               content.substr(4097, 700'000 - 4096));
  EXPECT_BYTES(client.get("/file", "Range: bytes=-1\r\n").body, content.substr(content.size() - 1));
  client.send(request("/file", "", "HEAD"));
  EXPECT_EQ(client.receive_head().status, 200);
  EXPECT_BYTES(client.get("/file", "Connection: close\r\n").body, content);
  client.expect_end();
}

TEST_F(HttpPopularFile, AClientThatDoesNotReadItKeepsNobodyWaitingOrBusy) {
  serve();
  HttpClient slow = frequent_client();
  slow.send(repeated(request("/file"), often));
  if (!subject.excuses.contains("half-close")) slow.half_close();
  server().wait_until_idle(idle_wake_ups);
  expect_service();
  for (int i = 0; i < often; ++i) EXPECT_BYTES(slow.receive_reply().body, content);
}

TEST_F(HttpPopularFile, AChangeDoesNotReachAReplyThatHasLeft) {
  serve();
  HttpClient client = frequent_client();
  client.send(request("/file", "Range: bytes=0-30000\r\n"));
  server().settle();
  std::filesystem::rename(root() / "hello.txt", root() / "file");
  wait_until("the change shows", [&] { return get("/file").body == hello; });
  EXPECT_BYTES(client.receive_reply().body, content.substr(0, 30'001));
}

TEST_F(HttpPopularFile, AfterItIsWrittenAgainEachReplyIsWhollyOldOrWhollyNew) {
  serve();
  HttpClient client = frequent_client();
  const std::string longer = put("file", "new " + content);
  const std::string body = client.get("/file").body;
  EXPECT_TRUE(body == content || body == longer);
}

TEST_F(HttpPopularFile, ComesInOrderBehindSmallRepliesOfAPipeline) {
  serve();
  HttpClient client = frequent_client();
  client.send(repeated(request("/hello.txt") + request("/hello.txt") + request("/file"), 3));
  for (int i = 0; i < 3; ++i) {
    EXPECT_BYTES(client.receive_reply().body, hello);
    EXPECT_BYTES(client.receive_reply().body, hello);
    EXPECT_BYTES(client.receive_reply().body, content);
  }
}

TEST_F(HttpPopularFile, ManyLeaveRoomForEveryConnectionThatWasAnnouncedAndForFiles) {
  constexpr std::size_t limit = 128;
  std::string requests;
  for (int i = 0; i < 16; ++i) {
    put(std::to_string(i), pattern(65 * kib));
    requests += repeated(request("/" + std::to_string(i), "Range: bytes=0-0\r\n"), often);
  }
  serve({}, {.descriptor_limit = limit}).settle();
  const std::size_t announced = number_after(server().standard_error(), "is lowered to");
  const std::size_t sockets = server().descriptors_of("socket:").size();
  ASSERT_GT(announced, 8U);

  std::list<HttpClient> clients;
  while (clients.size() < 8) {
    clients.emplace_back(server()).send(requests);
    for (int i = 0; i < 16 * often; ++i) clients.back().receive_reply();
  }
  while (clients.size() < announced) clients.emplace_back(server()).send("G");
  wait_until("the server has accepted them all",
             [&] { return server().descriptors_of("socket:").size() == sockets + announced; });
  EXPECT_LE(server().descriptors().size(), limit - limit / 8);
}

TEST_F(HttpPopularFile, IsCopiedWhereItCannotBeShared) {
  for (const unsigned call : {SYS_sendfile, SYS_mlock}) {
    serve({}, {.blocked_calls = {call}, .blocked_error = ENOSYS});
    EXPECT_BYTES(frequent_client().get("/file").body, content);
  }
}

}  // namespace
}  // namespace ladder::conformance
