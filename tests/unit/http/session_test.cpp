// The life of a connection: keep-alive, bodies, deadlines, half-close and shutdown.

#include <gtest/gtest.h>

#include "conversation.hpp"

namespace ladder::http {
namespace {

using namespace std::literals;

const std::string closing = "Connection: close\r\n";

std::string with_body(std::size_t bytes, const std::string& target = "/") {
  return get(target, "Content-Length: " + std::to_string(bytes) + "\r\n");
}

class Connection : public testing::Test {
 protected:
  std::vector<Answer> answers() { return split_answers(client_.take_all()); }

  std::unique_ptr<Service> service_ = make_service({.timeout = 10s});
  Conversation client_{*service_};
};

TEST_F(Connection, ServesTheBuiltInPageAgainAndAgain) {
  const std::string page = client_.ask(get("/")).body;
  EXPECT_EQ(page.size(), 101U);
  EXPECT_EQ(client_.ask(get("/missing")).status, 404);
  EXPECT_EQ(client_.ask(get("/", "Range: bytes=5-9\r\n")).body, page.substr(5, 5));
  EXPECT_EQ(client_.ask("POST / HTTP/1.1\nHost: a\n\n").field("Allow"), "GET, HEAD");
  EXPECT_EQ(client_.ask("\r\nGET / HTTP/1.0\nConnection: Keep-Alive\n\n").field("Connection"),
            "keep-alive");
  EXPECT_EQ(client_.state(), "open");
}

TEST_F(Connection, ClosesOnlyWhenNothingMoreCanCome) {
  const std::tuple<std::string, int, std::string_view> cases[] = {
      {get("/", closing), 200, "closed"},
      {"GET / HTTP/1.0\r\n\r\n", 200, "closed"},
      {get("/", closing + "Content-Length: 2\r\n") + "ab", 200, "closed"},
      {get("/", closing + "Content-Length: 2\r\n") + "a", 200, "lingering"},
      {get("/", closing) + get("/"), 200, "lingering"},
      {get("/", "Transfer-Encoding: chunked\r\n") + "0\r\n\r\n" + get("/"), 200, "lingering"},
      {get("/", "Expect: 100-continue\r\nContent-Length: 99999\r\n"), 200, "lingering"},
      {with_body(99999, "/missing"), 404, "lingering"},
      {get("/%") + get("/"), 400, "lingering"},
      {"nonsense\r\n" + get("/"), 400, "lingering"},
      {"CONNECT a:1 HTTP/1.1\nHost: a\n\n" + get("/"), 405, "lingering"},
      {"BREW / HTTP/1.1\nHost: a\n\n", 501, "lingering"}};
  for (const auto& [request, status, state] : cases) {
    SCOPED_TRACE(request);
    Conversation client(*service_);
    const Answer answer = client.ask(request);
    EXPECT_EQ(answer.status, status);
    EXPECT_EQ(answer.field("Connection"), "close");
    EXPECT_EQ(client.state(), state);
  }
}

TEST_F(Connection, InputDuringAReplyLeavesItsOutputInPlace) {
  client_.say(get("/"));
  EXPECT_FALSE(client_.step().receive);
  const iovec head = client_.session().output().pieces().front();
  const std::string_view text(static_cast<char*>(head.iov_base), head.iov_len);
  const std::string copy(text);
  for (int i = 0; i < 1000; ++i) client_.say(get("/missing"));
  client_.hang_up();
  EXPECT_EQ(client_.session().output().pieces().front().iov_base, head.iov_base);
  EXPECT_EQ(text, copy);
  EXPECT_EQ(answers().size(), 1001U);
}

TEST_F(Connection, ASmallBodyIsSkippedAfterTheReply) {
  EXPECT_EQ(client_.ask(with_body(65536)).status, 200);
  std::string body = get("/missing");
  body.resize(65536, '\n');
  EXPECT_EQ(client_.ask(body + get("/")).status, 200);
}

TEST_F(Connection, ALargeBodyIsSkippedBeforeTheReply) {
  client_.say(with_body(65537));
  for (int i = 0; i < 4; ++i) {
    client_.wait(9s);
    client_.say(std::string(16384, 'x'));
    ASSERT_TRUE(client_.step().receive);
    ASSERT_FALSE(client_.step().send);
  }
  client_.say("x" + get("/"));
  EXPECT_EQ(answers().size(), 2U);
}

TEST_F(Connection, HalfCloseAnswersEveryCompleteRequest) {
  client_.say(get("/") + get("/") + "GET / HT");
  client_.hang_up();
  EXPECT_EQ(answers().size(), 2U);
  EXPECT_EQ(client_.state(), "closed");
}

TEST_F(Connection, SilenceJustCloses) {
  for (const std::string& said :
       {""s, get("/"), get("/") + "\r\n", with_body(5), with_body(99999)}) {
    SCOPED_TRACE(said);
    Conversation client(*service_);
    if (!said.empty()) {
      client.wait(9s);
      client.say(said);
    }
    client.take_all();
    client.wait(9s);
    EXPECT_EQ(client.state(), "open");
    client.wait(1s);
    EXPECT_EQ(client.state(), "closed");
  }
}

TEST_F(Connection, BlankLinesDoNotKeepItAlive) {
  client_.wait(9s);
  client_.say("\r\n");
  client_.wait(1s);
  EXPECT_EQ(client_.state(), "closed");
}

TEST_F(Connection, ATrickledHeadGets408OnTime) {
  client_.wait(5s);
  for (const char c : "GET / HTTP"sv) {
    ASSERT_FALSE(client_.step().send);
    client_.say({&c, 1});
    client_.wait(1s);
  }
  ASSERT_TRUE(client_.step().send);
  // A receive that was in flight delivers the rest, too late.
  EXPECT_EQ(client_.ask("/1.1\r\nHost: a\r\n\r\n").status, 408);
  EXPECT_EQ(client_.state(), "lingering");
}

TEST_F(Connection, ATransferLivesWhileItMakesProgress) {
  client_.say(get("/"));
  for (int i = 0; i < 5; ++i) {
    client_.wait(9s);
    ASSERT_EQ(client_.take(1).size(), 1U);
  }
  client_.wait(9s);
  client_.say("G");  // Input is not progress in sending.
  client_.wait(1s);
  EXPECT_EQ(client_.state(), "closed");
}

TEST_F(Connection, StopClosesAnIdleOneAtOnce) {
  client_.ask(get("/"));
  client_.stop();
  EXPECT_EQ(client_.state(), "closed");
}

TEST_F(Connection, StopFinishesAReplyUnderWay) {
  client_.say(get("/"));
  const std::string start = client_.take(10);
  client_.stop();
  client_.wait(3s);
  EXPECT_EQ(split_answers(start + client_.take_all()).at(0).body.size(), 101U);
  EXPECT_EQ(client_.state(), "lingering");
}

TEST_F(Connection, StopAnswersOneBufferedRequestWithClose) {
  client_.say(get("/"));
  client_.say(get("/") + get("/"));
  client_.stop();
  const auto replies = answers();
  ASSERT_EQ(replies.size(), 2U);
  EXPECT_EQ(replies[1].field("Connection"), "close");
  EXPECT_EQ(client_.state(), "lingering");
}

TEST_F(Connection, StopLetsARequestCompleteButNotStall) {
  for (const std::string& request : {get("/"), with_body(99999) + std::string(99999, 'x')}) {
    Conversation prompt(*service_);
    Conversation stalled(*service_);
    for (Conversation* client : {&prompt, &stalled}) {
      client->say(request.substr(0, request.size() - 1));
      client->stop();
      client->wait(900ms);
    }
    EXPECT_EQ(prompt.ask(request.substr(request.size() - 1)).field("Connection"), "close");
    stalled.wait(100ms);
    EXPECT_EQ(stalled.state(), "closed");
  }
}

TEST(Log, HasOneInertLinePerRequest) {
  const auto logging = make_service({.log = true});
  const auto logged = [](Service& service, const std::string& request) {
    testing::internal::CaptureStderr();
    Conversation(service).say(request);
    const std::string line = testing::internal::GetCapturedStderr();
    return line.substr(line.find(']') + 1);
  };
  EXPECT_EQ(logged(*make_service({}), get("/")), "");
  EXPECT_EQ(logged(*logging, get("/?a")), " \"GET /?a HTTP/1.1\" 200 101\n");
  EXPECT_EQ(logged(*logging, "HEAD /\x1b[2J\r\"\\\x9b\r\n"),
            " \"HEAD /\\x1B[2J\\x0D\\x22\\x5C\\x9B\" 400 0\n");
  const std::string longest = logged(*logging, std::string(9000, '\xff'));
  EXPECT_NE(longest.find("...\" 400 "), std::string::npos);
  EXPECT_LE(longest.size() + "[Sun, 06 Nov 1994 08:49:37 GMT]"sv.size(), 4096U);
}

}  // namespace
}  // namespace ladder::http
