#include "http/file_cache.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "allocations.hpp"
#include "conversation.hpp"
#include "http/directory.hpp"
#include "http/page_cache.hpp"

namespace ladder::http {
namespace {

using namespace std::chrono_literals;

class FileCacheTest : public testing::Test {
 protected:
  bool is_cached(const char* name, TimePoint when) { return !cache.open(name, when).file.fd; }

  const Site site;
  Directory directory{site.root().string()};
  FileCache cache{directory, 25'000};
  const TimePoint start = Clock::now();
  const TimePoint later = start + FileCache::lifetime;
};

TEST_F(FileCacheTest, SeesAChangeThatKeepsTheSizeAndTheDate) {
  const auto path = site.write("a", "old");
  const auto date = std::filesystem::last_write_time(path);
  const Lookup old = cache.open("a", start);
  std::filesystem::last_write_time(site.write("a", "new"), date);

  EXPECT_EQ(cache.open("a", later - 1ms).file.bytes, "old");
  EXPECT_EQ(cache.open("a", later).file.bytes, "new");
  EXPECT_EQ(old.file.bytes, "old") << "a reply under way keeps its bytes";
  std::filesystem::remove(path);
  EXPECT_EQ(cache.open("a", start + 1s).kind, Lookup::Kind::missing);
}

TEST_F(FileCacheTest, WhenFullItPassesFilesThroughAndKeepsWhatItHas) {
  for (const char* name : {"a", "b", "c"}) site.write(name, std::string(10'000, 'x'));
  for (int lap = 0; lap < 2; ++lap) {
    EXPECT_TRUE(is_cached("a", start));
    EXPECT_TRUE(is_cached("b", start));
    EXPECT_FALSE(is_cached("c", start));
  }
  EXPECT_TRUE(is_cached("c", later));
}

TEST_F(FileCacheTest, WhatSlowClientsHoldCountsAgainstTheBound) {
  site.write("a", std::string(15'000, 'x'));
  Lookup slow = cache.open("a", start);
  EXPECT_FALSE(is_cached("a", later));
  EXPECT_GE(cache.used_bytes(), 15'000U);
  slow = {};
  EXPECT_EQ(cache.used_bytes(), 0U);
  EXPECT_TRUE(is_cached("a", later));
}

TEST_F(FileCacheTest, ALargeFileIsNeverCached) {
  site.write("a", std::string(FileCache::max_file_bytes + 1, 'x'));
  FileCache roomy(directory, 8 * FileCache::max_file_bytes);
  EXPECT_TRUE(roomy.open("a").file.fd);
  EXPECT_EQ(roomy.used_bytes(), 0U);
}

const std::string large(FileCache::small_file_bytes + 1, 'x');

TEST_F(FileCacheTest, ALargeFileStaysOpenAndItsPagesCountAgainstTheBound) {
  const auto path = site.write("a", large);
  site.write("small", large.substr(1));
  FileCache tight(directory, 2 * large.size());
  EXPECT_EQ(tight.open("a", start).file.memory_file, -1);

  FileCache roomy(directory, 8 * large.size());
  File file = roomy.open("a", start).file;
  EXPECT_TRUE(std::filesystem::equivalent(path, "/dev/fd/" + std::to_string(file.memory_file)));
  EXPECT_GT(roomy.used_bytes(), 2 * large.size());
  EXPECT_EQ(roomy.open("small", start).file.memory_file, -1);

  roomy.open("none", later);
  file = {};
  EXPECT_EQ(roomy.used_bytes(), 0U);
}

TEST_F(FileCacheTest, ALargeFileThatWasWrittenAgainIsSentFromTheCopy) {
  site.write("a", large);
  FileCache roomy(directory, 8 * large.size());
  ASSERT_GE(roomy.open("a", start).file.memory_file, 0);

  site.write("a", "new " + large);
  const File file = roomy.open("a", start).file;
  EXPECT_EQ(file.memory_file, -1);
  EXPECT_TRUE(file.bytes == large);
}

TEST_F(FileCacheTest, TheKernelCannotDropThePagesOfAnOpenFile) {
  site.write("a", large);
  FileCache roomy(directory, 8 * large.size());
  const File file = roomy.open("a", start).file;
  ASSERT_EQ(::fdatasync(file.memory_file), 0);
  ASSERT_EQ(::posix_fadvise(file.memory_file, 0, 0, POSIX_FADV_DONTNEED), 0);

  std::string bytes(large.size(), 0);
  EXPECT_TRUE(read_if_in_memory(file.memory_file, 0, bytes));
}

TEST_F(FileCacheTest, OpenFilesTakeOnlyAFewDescriptors) {
  FileCache roomy(directory, 64 * FileCache::max_file_bytes);
  for (const TimePoint now : {start, later}) {
    for (std::size_t i = 0; i <= FileCache::max_locked_files; ++i) {
      site.write(std::to_string(i), large);
      const bool is_open = roomy.open(std::to_string(i), now).file.memory_file >= 0;
      EXPECT_EQ(is_open, i < FileCache::max_locked_files);
    }
  }
}

TEST_F(FileCacheTest, AHitAllocatesNothing) {
  site.write("a", "text");
  cache.open("a", start);
  const std::size_t before = allocations();
  const Lookup hit = cache.open("a", start);
  EXPECT_EQ(allocations(), before);
  EXPECT_EQ(hit.file.bytes, "text");
}

TEST_F(FileCacheTest, RepliesAreThoseOfAServerWithoutIt) {
  site.write("page.html", "0123456789");
  site.write("empty", "");
  const auto plain = make_service({.root = site.root().string()});
  const auto cached = make_service({.root = site.root().string(), .cache_bytes = 25'000});
  for (const std::string& request :
       {get("/page.html"), get("/empty"), get("/none"), get("/page.html", "Range: bytes=2-4\r\n"),
        get("/page.html", "If-None-Match: *\r\n")}) {
    const Answer expected = Conversation(*plain).ask(request);
    const Answer got = Conversation(*cached).ask(request);
    EXPECT_EQ(got.status, expected.status) << request;
    EXPECT_EQ(got.body, expected.body) << request;
    for (const char* name : {"Last-Modified", "ETag", "Accept-Ranges", "Content-Type",
                             "Content-Length", "Content-Range"}) {
      EXPECT_EQ(got.field(name), expected.field(name)) << request;
    }
  }
}

}  // namespace
}  // namespace ladder::http
