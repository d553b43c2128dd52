// What must hold for any input: splitting changes nothing, and a warm connection does not allocate.

#include <gtest/gtest.h>

#include <random>

#include "allocations.hpp"
#include "conversation.hpp"
#include "http/http_session.hpp"

namespace ladder::http {
namespace {

class Properties : public testing::Test {
 protected:
  Properties() {
    std::string numbers;
    for (int i = 0; i < 1000; ++i) numbers += std::to_string(i) + ' ';
    site_.write("numbers.txt", numbers);
    site_.write("folder/index.html", "index");
    site_.write("empty", "");
  }

  Site site_;
  std::unique_ptr<Service> files_ = make_service({.root = site_.root()});
  std::unique_ptr<Service> page_ = make_service({});
};

// Each of these leaves the connection open, and gets one reply.
const std::vector<std::string> requests = {
    get("/"),
    get("/numbers.txt"),
    get("/empty") + "\r\n",
    get("/folder?a=b"),
    get("/x/../%66older/"),
    get("/numbers.txt", "Range: bytes=100-2000\r\n"),
    get("/", "Range: bytes=-7\r\n"),
    get("/numbers.txt", "Range: bytes=9999-\r\n"),
    get("/numbers.txt", "If-Modified-Since: Fri, 31 Dec 9999 23:59:59 GMT\r\n"),
    "HEAD /numbers.txt HTTP/1.0\nConnection: keep-alive\n\n",
    "DELETE / HTTP/1.1\r\nHost: a\r\n\r\n"};

std::string random_pipeline(std::mt19937& random) {
  std::string input;
  for (unsigned n = 1 + random() % 8; n > 0; --n) {
    if (random() % 8 == 0) {
      const std::size_t size = random() % 2 == 0 ? 30 : 70000;
      input += get("/folder/", "Content-Length: " + std::to_string(size) + "\r\n");
      input.append(size, '\n');
    } else {
      input += requests[random() % requests.size()];
    }
  }
  const std::string_view damage("\r\n\0 :%/\xff", 8);
  for (unsigned n = random() % 3; n > 0; --n) {
    input[random() % input.size()] = damage[random() % damage.size()];
  }
  return input;
}

std::string without_dates(std::string stream) {
  for (auto at = stream.find("\nDate: "); at != std::string::npos;
       at = stream.find("\nDate: ", at)) {
    stream.erase(at, 37);
  }
  return stream;
}

std::string play_whole(Service& service, std::string_view input) {
  Conversation client(service);
  client.say(input);
  client.hang_up();
  return without_dates(client.take_all());
}

// Input also arrives while the Session wants none, as it does with a receive in flight.
std::string play_in_pieces(Service& service, std::string_view input, std::mt19937& random) {
  const auto piece_size = [&] { return 1 + random() % (std::size_t{1} << random() % 12); };
  Conversation client(service);
  std::string output;
  while (!client.step().close) {
    if (client.step().send && random() % 3 != 0) {
      output += client.take(piece_size());
    } else {
      const std::string_view piece = input.substr(0, piece_size());
      input.remove_prefix(piece.size());
      client.say(piece);
    }
  }
  return without_dates(output);
}

TEST_F(Properties, HoweverInputAndOutputAreSplitTheRepliesAreTheSame) {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    Service& service = seed % 4 == 0 ? *page_ : *files_;
    const std::string input = random_pipeline(random);
    ASSERT_EQ(play_in_pieces(service, input, random), play_whole(service, input))
        << "seed " << seed;
  }
}

TEST_F(Properties, APipelineGetsWhatItsRequestsGetAlone) {
  for (const std::string& first : requests) {
    for (const std::string& second : requests) {
      const std::string expected = play_whole(*files_, first) + play_whole(*files_, second);
      ASSERT_TRUE(expected.starts_with("HTTP/1.1 "));
      ASSERT_EQ(play_whole(*files_, first + second), expected);
    }
  }
}

// Drives a Session without allocating, and counts the bytes of its replies.
std::size_t serve(Session& session, std::string_view input, std::size_t piece_size) {
  std::size_t bytes = 0;
  for (std::size_t at = 0; at < input.size(); at += piece_size) {
    session.received(input.substr(at, piece_size));
    while (session.next().send) {
      const Output output = session.output();
      bytes += output.size() + output.file.length;
      session.sent(output.size() + output.file.length);
    }
  }
  return bytes;
}

TEST_F(Properties, AWarmConnectionDoesNotAllocate) {
  std::string pipeline;
  for (const std::string& request : requests) pipeline += request;

  for (Service* service : {files_.get(), page_.get()}) {
    const std::size_t at_start = allocations();
    const auto session = service->open_session({});
    ASSERT_EQ(allocations(), at_start + 1) << "the Session itself must be counted";
    const std::size_t reply_bytes = serve(*session, pipeline, pipeline.size());

    const std::size_t when_warm = allocations();
    std::size_t bytes = 0;
    for (const std::string& request : requests) bytes += serve(*session, request, request.size());
    bytes += serve(*session, pipeline, pipeline.size());
    bytes += serve(*session, pipeline, 7);
    EXPECT_EQ(allocations(), when_warm);
    EXPECT_EQ(bytes, 3 * reply_bytes);
  }
}

TEST_F(Properties, AnIdleConnectionIsSmallAndHoldsNoBuffer) {
  EXPECT_LE(sizeof(HttpSession), 768U);

  // If each kept the buffer for its split head, the next would have to allocate another.
  std::vector<std::unique_ptr<Session>> sessions(100);
  for (auto& session : sessions) session = page_->open_session({});
  serve(*sessions.front(), requests.front(), 7);
  const std::size_t when_warm = allocations();
  for (auto& session : sessions) serve(*session, requests.front(), 7);
  EXPECT_EQ(allocations(), when_warm);
}

TEST_F(Properties, AFileIsClosedWhenItsReplyEnds) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto at_start = descriptors();
  Conversation client(*files_);
  for (const std::string& request : requests) {
    client.ask(request);
    EXPECT_EQ(descriptors(), at_start) << request;
  }
}

}  // namespace
}  // namespace ladder::http
