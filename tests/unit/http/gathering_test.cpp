// Replies to pipelined requests leave together, and nothing that the Session does waits for a disk.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "allocations.hpp"
#include "conversation.hpp"
#include "http/http_session.hpp"
#include "http/page_cache.hpp"

namespace ladder::http {
namespace {

std::string repeated(const std::string& text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

class Gathering : public testing::Test {
 protected:
  Gathering() { site_.write("small", small_); }

  // What one send could take.
  std::vector<Answer> one_send() {
    const Output output = client_.session().output();
    return split_answers(client_.take(output.size() + output.file.length));
  }

  const std::string small_ = repeated("0123456789", 100);
  const Site site_;
  std::unique_ptr<Service> service_ = make_service({.root = site_.root().string()});
  Conversation client_{*service_};
};

TEST_F(Gathering, SmallRepliesLeaveInOneSend) {
  client_.say(repeated(get("/small"), 14) + get("/none") + get("/small", "Range: bytes=3-5\r\n") +
              get("/small", "Connection: close\r\n"));
  const std::vector<Answer> answers = one_send();
  ASSERT_EQ(answers.size(), 17U);
  EXPECT_EQ(answers[13].body, small_);
  EXPECT_EQ(answers[14].status, 404);
  EXPECT_EQ(answers[15].body, "345");
  EXPECT_EQ(answers[16].body, small_);
  EXPECT_EQ(client_.state(), "closed");
}

TEST_F(Gathering, IsBounded) {
  client_.say(repeated(get("/small"), 200));
  std::size_t replies = 0;
  while (client_.step().send) {
    const std::size_t count = one_send().size();
    EXPECT_LE((count - 1) * small_.size(), max_gathered_bytes);
    replies += count;
  }
  EXPECT_EQ(replies, 200U);
}

TEST_F(Gathering, NoReplyWaitsForTheRestOfALaterRequest) {
  for (const std::string& unfinished :
       {std::string("GET /sm"), get("/small", "Content-Length: 999999\r\n")}) {
    Conversation client(*service_);
    client.say(get("/small") + get("/small") + unfinished);
    EXPECT_EQ(split_answers(client.take_all()).size(), 2U);
  }
}

TEST_F(Gathering, WhatWasHandedOutStaysPutWhenMoreRequestsCome) {
  client_.say(repeated(get("/small"), 3));
  const Output before = client_.session().output();
  client_.say(repeated(get("/small"), 20));
  const Output after = client_.session().output();
  EXPECT_EQ(after.pieces().front().iov_base, before.pieces().front().iov_base);
  EXPECT_EQ(after.size(), before.size());
  EXPECT_EQ(split_answers(client_.take_all()).size(), 23U);
}

// A memfd is on tmpfs, which refuses RWF_NOWAIT. A hole in it has no page, as a cold file has none.
TEST(PageCache, WithoutRwfNowaitOnlyPagesThatAreThereAreRead) {
  const Fd file(::memfd_create("file", MFD_CLOEXEC));
  const off_t page = ::getpagesize();
  ASSERT_EQ(::pwrite(file.get(), "abc", 3, 2 * page), 3);

  std::array<char, 2> bytes{};
  iovec whole{bytes.data(), bytes.size()};
  const bool refuses_flag = ::preadv2(file.get(), &whole, 1, 2 * page, RWF_NOWAIT) < 0;
  const std::size_t before = allocations();
  ASSERT_TRUE(read_if_in_memory(file.get(), 2 * page + 1, bytes));
  EXPECT_EQ(allocations(), before);
  EXPECT_EQ(std::string_view(bytes.data(), bytes.size()), "bc");
  EXPECT_FALSE(read_if_in_memory(file.get(), 2 * page + 2, bytes)) << "the file is too short";
  EXPECT_NE(read_if_in_memory(file.get(), 2 * page - 1, bytes), refuses_flag);
}

}  // namespace
}  // namespace ladder::http
