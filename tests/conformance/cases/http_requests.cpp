// What a request may look like, and where one ends and the next begins.

#include <algorithm>

#include "harness/fixture.hpp"

namespace ladder::conformance {
namespace {

using namespace std::string_literals;

class HttpRequests : public Http {
 protected:
  void SetUp() override { serve(); }

  void expect_hello(const std::string& bytes) {
    EXPECT_EQ(ask(bytes).body, hello) << "for " << printable(bytes);
  }

  // The request is refused, and what follows it is not taken for another.
  void expect_fatal(const std::string& bytes, int status) {
    HttpClient client = connect();
    EXPECT_EQ(client.ask(bytes + request("/")).status, status) << "for " << printable(bytes);
    client.expect_end();
  }

  // After a request with a body, the server either goes on with the true next request or closes.
  void expect_body_ignored(const std::string& bytes, int status) {
    HttpClient client = connect();
    EXPECT_EQ(client.ask(bytes + request("/hello.txt")).status, status) << printable(bytes);
    wait_until("the next reply or the end", [&] { return client.has_input(); });
    if (!client.at_end()) {
      EXPECT_EQ(client.receive_reply().body, hello) << "after " << printable(bytes);
    }
  }
};

TEST_F(HttpRequests, HeadIsGetWithoutTheBody) {
  HttpClient client = connect();
  for (const char* target : {"/hello.txt", "/missing"}) {
    client.send(request(target, "", "HEAD") + request(target));
    Reply head = client.receive_head();
    Reply full = client.receive_reply();
    head.fields.erase("date");
    full.fields.erase("date");
    EXPECT_EQ(head.status, full.status);
    EXPECT_EQ(head.fields, full.fields);
  }
}

TEST_F(HttpRequests, Http11StaysOpenUntilAskedToClose) {
  HttpClient client = connect();
  EXPECT_EQ(client.get("/hello.txt").body, hello);
  EXPECT_EQ(client.get("/missing").status, 404);
  const Reply last = client.get("/", "Connection: TE, Close\r\n");
  EXPECT_EQ(last.body, home);
  EXPECT_EQ(last.field("connection"), "close");
  client.expect_end();
}

TEST_F(HttpRequests, Http10ClosesUnlessAskedToStayOpen) {
  HttpClient client = connect();
  // As `ab -k` asks; it reuses the connection only if the reply says that it may.
  const Reply kept = client.ask("GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n");
  EXPECT_STRCASEEQ(kept.field("connection").c_str(), "keep-alive");
  EXPECT_EQ(client.ask("GET /hello.txt HTTP/1.0\r\n\r\n").body, hello);
  client.expect_end();
}

TEST_F(HttpRequests, NothingAfterCloseIsAnswered) {
  expect_fatal(request("/hello.txt", "Connection: close\r\n"), 200);
}

TEST_F(HttpRequests, AcceptsEveryValidForm) {
  expect_hello("GET /hello.txt HTTP/1.1\nHost: localhost\n\n");
  expect_hello("GET /hello.txt HTTP/1.1\r\nHost: localhost\n\r\n");
  expect_hello("GET /hello.txt HTTP/1.0\n\n");
  expect_hello("\r\n" + request("/hello.txt"));
  expect_hello("GET /hello.txt HTTP/1.1\r\nhOsT:\t localhost:80 \t\r\nX-Empty:\r\n\r\n");
  expect_hello(request("/hello.txt", "X-Name: Zo\xc3\xab\r\n"));
  expect_hello(request("http://localhost:8080/hello.txt?x=1"));
  expect_hello(request("HTTP://localhost/hello.txt"));
  EXPECT_EQ(get("http://localhost").body, home);
}

TEST_F(HttpRequests, MayBeSplitAtAnyByte) {
  const std::string first = request("/hello.txt", "Range: bytes=7-\r\n");
  const std::string both = first + request("/");
  HttpClient client = connect();
  for (std::size_t cut = 1; cut < both.size(); ++cut) {
    client.deliver(both.substr(0, cut));
    if (cut < first.size()) client.expect_silence();
    client.send(both.substr(cut));
    ASSERT_EQ(client.receive_reply().body, "world!\n") << "cut at " << cut;
    ASSERT_EQ(client.receive_reply().body, home) << "cut at " << cut;
  }
}

TEST_F(HttpRequests, MayComeOneByteAtATime) {
  HttpClient client = connect();
  for (const char byte : request("/hello.txt")) client.deliver({&byte, 1});
  EXPECT_EQ(client.receive_reply().body, hello);
}

TEST_F(HttpRequests, MalformedLinesGet400) {
  for (const std::string& line :
       {"GET"s, "GET  HTTP/1.1"s, "GET / HTTP/1.1 extra"s, "GET /a b HTTP/1.1"s, "GET / FTP/1.1"s,
        "GET / HTTP/one"s, "GET hello.txt HTTP/1.1"s, "G(T / HTTP/1.1"s, "GET /\0 HTTP/1.1"s,
        "GET /a\rb HTTP/1.1"s, "\x16\x03\x01\x02"s}) {
    expect_fatal(line + "\r\nHost: localhost\r\n\r\n", 400);
  }
}

TEST_F(HttpRequests, MalformedFieldsGet400) {
  expect_fatal("GET / HTTP/1.1\r\n\r\n", 400);
  for (const std::string& field : {"Host: another"s, "No colon"s, ": no name"s, "Name : space"s,
                                   "Name: a\0b"s, "Name: a\rb"s, "Name: folded\r\n line"s}) {
    expect_fatal(request("/", field + "\r\n"), 400);
  }
}

TEST_F(HttpRequests, AnUnclearBodyLengthGets400) {
  for (const std::string fields : {"Content-Length: -1", "Content-Length: +1", "Content-Length: 1x",
                                   "Content-Length:", "Content-Length: 18446744073709551617",
                                   "Content-Length: 1\r\nContent-Length: 2",
                                   "Content-Length: 5\r\nTransfer-Encoding: chunked"}) {
    expect_fatal(request("/", fields + "\r\n"), 400);
  }
}

TEST_F(HttpRequests, OtherMethodsGet405WithAllow) {
  for (const char* method : {"POST", "PUT", "DELETE"}) {
    const Reply reply = ask(request("/hello.txt", "Content-Length: 0\r\n", method));
    EXPECT_EQ(reply.status, 405) << method;
    EXPECT_EQ(reply.field("allow"), "GET, HEAD") << method;
  }
  EXPECT_EQ(get("/hello.txt").body, hello);
}

TEST_F(HttpRequests, UnknownMethodsGet501) {
  EXPECT_EQ(ask(request("/", "", "BREW")).status, 501);
}

TEST_F(HttpRequests, OtherVersionsGet505) {
  expect_fatal("GET / HTTP/2.0\r\nHost: localhost\r\n\r\n", 505);
}

TEST_F(HttpRequests, ATargetPast8KiBGets414) {
  std::string target = "/hello.txt?";
  target.resize(8 * kib, 'x');
  expect_hello(request(target));
  expect_fatal(request(target + "x"), 414);
  EXPECT_EQ(ask("GET /" + std::string(40 * kib, 'x')).status, 414) << "for a line with no end";
}

TEST_F(HttpRequests, AHeadPast32KiBGets431) {
  const auto head_of = [](std::size_t size) {
    const std::size_t frame = request("/hello.txt", "X: \r\n").size();
    return request("/hello.txt", "X: " + std::string(size - frame, 'x') + "\r\n");
  };
  expect_hello(head_of(32 * kib));
  expect_fatal(head_of(32 * kib + 1), 431);
  EXPECT_EQ(ask("GET / HTTP/1.1\r\n" + repeated("X: y\r\n", 8 * kib)).status, 431);
}

TEST_F(HttpRequests, TheHeadLimitIsForEachRequest) {
  HttpClient client = connect();
  client.send(repeated(request("/", "X: " + std::string(20 * kib, 'x') + "\r\n"), 4));
  for (int i = 0; i < 4; ++i) EXPECT_EQ(client.receive_reply().body, home);
}

TEST_F(HttpRequests, ABodyIsNeverTakenForARequest) {
  const std::string decoy = request("/missing");
  const std::string length = "Content-Length: " + std::to_string(decoy.size()) + "\r\n";
  std::ostringstream chunks;
  chunks << std::hex << decoy.size() << "\r\n" << decoy << "\r\n0\r\n\r\n";
  const std::string chunked = "Transfer-Encoding: chunked\r\n";
  expect_body_ignored(request("/", length) + decoy, 200);
  expect_body_ignored(request("/", length, "POST") + decoy, 405);
  expect_body_ignored(request("/", chunked) + chunks.str(), 200);
  expect_body_ignored(request("/", chunked, "POST") + chunks.str(), 405);
  const std::string decoys = repeated(decoy, 3000);
  expect_body_ignored(
      request("/", "Content-Length: " + std::to_string(decoys.size()) + "\r\n") + decoys, 200);
}

// To close a socket with unread input sends a reset, and the client may never see the reply.
TEST_F(HttpRequests, AnErrorReachesAClientThatIsStillSending) {
  HttpClient client = connect();
  client.send("nonsense\r\n\r\n" + std::string(256 * kib, 'x'));
  EXPECT_EQ(client.receive_reply().status, 400);
  client.expect_end();
}

using HttpLog = Http;

TEST_F(HttpLog, HasOneInertLineForEachRequest) {
  const std::size_t preamble = serve({{"--log", ""}}).standard_error().size();
  get("/hello.txt");
  get("/missing%0d%0aforged%1b[2J");
  get("/raw\x1b[2J\x07\x9b");
  server().settle();
  const std::string log = server().standard_error().substr(preamble);
  EXPECT_EQ(std::ranges::count(log, '\n'), 3);
  EXPECT_EQ(log.find_first_of("\r\x1b\x07\x9b"), std::string::npos) << printable(log);
  for (const char* text : {"/hello.txt", "200", "404", " 127.0.0.1:"}) {
    EXPECT_TRUE(contains(log, text)) << text;
  }
}

}  // namespace
}  // namespace ladder::conformance
