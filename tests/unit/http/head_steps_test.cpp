// Whole heads, one part of the grammar at a time, so that a failure points at one function.

#include <gtest/gtest.h>

#include <string>

#include "http/head_parser.hpp"

namespace ladder::http {
namespace {

// A refusal's status, "incomplete", or the words for what a good head says.
std::string reading(const std::string& input) {
  const ParsedHead head = HeadParser().parse(input);
  if (head.verdict == ParsedHead::Verdict::incomplete) return "incomplete";
  if (head.verdict == ParsedHead::Verdict::bad) {
    return std::to_string(static_cast<int>(head.refusal.status));
  }
  const Request& request = head.request;
  std::string words = request.keep_alive ? "keep-alive" : "close";
  if (request.conditional) words += " conditional";
  if (request.expects_continue) words += " continue";
  if (request.chunked) words += " chunked";
  if (request.content_length > 0) words += " " + std::to_string(request.content_length);
  return words;
}

std::string with_fields(const std::string& fields) {
  return reading("GET / HTTP/1.1\r\nHost: a\r\n" + fields + "\r\n\r\n");
}

TEST(RequestLine, IsSplitIntoViews) {
  const std::string input = "HEAD /a?b HTTP/1.0\r\n\r\nGET /next";
  const ParsedHead head = HeadParser().parse(input);
  ASSERT_TRUE(head.verdict == ParsedHead::Verdict::good);
  EXPECT_EQ(head.size, 22U);
  EXPECT_EQ(head.request.line, "HEAD /a?b HTTP/1.0");
  EXPECT_EQ(head.request.method, "HEAD");
  EXPECT_EQ(head.request.target, "/a?b");
  EXPECT_TRUE(head.request.target.data() == input.data() + 5) << "the target is a copy";
  EXPECT_TRUE(head.request.http_1_0);
}

TEST(RequestLine, AHeadEndsAtABlankLineOfEitherKind) {
  for (const char* ends : {"\r\n\r\n", "\n\n", "\r\n\n", "\n\r\n"}) {
    const std::string input = std::string("GET / HTTP/1.0") + ends;
    EXPECT_EQ(reading(input), "close") << testing::PrintToString(input);
  }
  for (const char* input : {"", "GET / HT", "GET / HTTP/1.0\r\n", "GET / HTTP/1.0\r\n\r"}) {
    EXPECT_EQ(reading(input), "incomplete") << testing::PrintToString(input);
  }
}

TEST(RequestLine, HasOneForm) {
  for (const std::string line : {"GET /", "GET  / HTTP/1.0", "G(T / HTTP/1.0", "GET /\x7f HTTP/1.0",
                                 "GET / http/1.0", "GET / HTTP/1.00", "GET / HTTP/1.0 "}) {
    EXPECT_EQ(reading(line + "\r\n\r\n"), "400") << testing::PrintToString(line);
  }
  EXPECT_EQ(reading("GET / HTTP/2.0\r\n\r\n"), "505");
}

TEST(Fields, ConnectionIsAListInAnyCase) {
  EXPECT_EQ(with_fields("Other: close"), "keep-alive");
  EXPECT_EQ(with_fields("CONNECTION:\tx , Close "), "close");
  EXPECT_EQ(with_fields("Connection: close\r\nConnection: x"), "close");
  EXPECT_EQ(reading("GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n"), "keep-alive");
}

TEST(Fields, SomeAreOnlyNoted) {
  EXPECT_EQ(with_fields("range: x"), "keep-alive conditional");
  EXPECT_EQ(with_fields("If-Anything: x"), "keep-alive conditional");
  EXPECT_EQ(with_fields("Expect: 100-Continue"), "keep-alive continue");
  EXPECT_EQ(with_fields("Expect: else"), "keep-alive");
  EXPECT_EQ(reading("GET / HTTP/1.0\r\nExpect: 100-continue\r\n\r\n"), "close");
}

TEST(Fields, HaveOneFormAndOneHost) {
  for (const char* fields : {"No colon", ": b", "A : b", "A: b\r\n c: d", "A: b\rc", "host: b"}) {
    EXPECT_EQ(with_fields(fields), "400") << testing::PrintToString(fields);
  }
  EXPECT_EQ(with_fields("Empty:\r\nA: \xc3\xa9\t: b"), "keep-alive");
  EXPECT_EQ(reading("GET / HTTP/1.1\r\nHost: u@a\r\n\r\n"), "400");
}

TEST(BodyLength, ComesFromOneFieldOrTheOther) {
  EXPECT_EQ(with_fields("Content-Length: 9223372036854775807"), "keep-alive 9223372036854775807");
  EXPECT_EQ(with_fields("Content-Length: 9223372036854775808"), "400");
  EXPECT_EQ(with_fields("Transfer-Encoding: Chunked"), "keep-alive chunked");
  EXPECT_EQ(with_fields("Transfer-Encoding: gzip\r\nTransfer-Encoding: chunked"), "501");
  EXPECT_EQ(with_fields("Transfer-Encoding: chunked\r\nContent-Length: 0"), "400");
}

}  // namespace
}  // namespace ladder::http
