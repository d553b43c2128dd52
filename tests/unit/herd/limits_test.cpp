#include "herd/limits.hpp"

#include <gtest/gtest.h>

#include <fstream>

#include "net/error.hpp"

namespace herd {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

class Machine : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "herd-XXXXXX";
    ASSERT_NE(::mkdtemp(name.data()), nullptr);
    root_ = name;
    write("proc/loadavg", "0.10 0.20 0.30 2/100 4321\n");
    write("proc/meminfo", "MemTotal: 8000000 kB\nMemAvailable:    1048576 kB\n");
    write("proc/sys/kernel/pid_max", "300\n");
    write("proc/sys/kernel/threads-max", "400\n");
    write("proc/sys/fs/epoll/max_user_watches", "5000\n");
  }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text;
  }

  std::filesystem::path root_;
};

TEST_F(Machine, WithoutControlGroups) {
  const Resources free = free_resources(root_);
  EXPECT_EQ(free.processes, 200);
  EXPECT_EQ(free.memory_bytes, 1024 * mebibyte);
  EXPECT_EQ(free.epoll_watches, 5000);
}

TEST_F(Machine, AnAncestorsLimitsBindInVersion2) {
  write("proc/self/cgroup", "0::/user/session\n");
  write("sys/fs/cgroup/user/session/memory.max", "max\n");
  write("sys/fs/cgroup/user/memory.max", "9000\n");
  write("sys/fs/cgroup/user/memory.stat", "anon 1000\nfile 7000\n");
  write("sys/fs/cgroup/user/pids.max", "50\n");
  write("sys/fs/cgroup/user/pids.current", "8\n");
  EXPECT_EQ(free_resources(root_).memory_bytes, 8000);
  EXPECT_EQ(free_resources(root_).processes, 42);
}

TEST_F(Machine, AContainersLimitsBindInVersion1) {
  write("proc/self/cgroup", "8:pids:/docker/abc\n4:memory:/docker/abc\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n");
  write("sys/fs/cgroup/memory/memory.stat", "rss 5\ntotal_rss 2000\n");
  write("sys/fs/cgroup/pids/pids.max", "50\n");
  write("sys/fs/cgroup/pids/pids.current", "60\n");
  EXPECT_EQ(free_resources(root_).memory_bytes, 7000);
  EXPECT_EQ(free_resources(root_).processes, 0);
}

TEST(Refusal, BeginsOnePastEachLimit) {
  const Resources free{100, 100 * mebibyte, 100, 100, 100};
  const Resources most{75, 50 * mebibyte, 100, 75, 100};
  EXPECT_NO_THROW(refuse_if_harmful(most, free));
  for (const auto member :
       {&Resources::processes, &Resources::memory_bytes, &Resources::descriptors,
        &Resources::epoll_watches, &Resources::queue_entries}) {
    Resources more = most;
    ++(more.*member);
    EXPECT_THROW(refuse_if_harmful(more, free), ladder::Unavailable);
  }
}

}  // namespace
}  // namespace herd
