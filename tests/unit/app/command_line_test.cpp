#include "app/command_line.hpp"

#include <gtest/gtest.h>

#include "app/exit_status.hpp"
#include "app/quantities.hpp"
#include "net/error.hpp"

namespace ladder {
namespace {

using namespace std::chrono_literals;

TEST(Quantities, SizesAsPeopleTypeThem) {
  for (const char* text : {"16384", "16k", "16K", "16KB", "16KiB", "16 kb", "016384", "16384B"}) {
    EXPECT_EQ(parse_size(text), 16384U) << text;
  }
  EXPECT_EQ(parse_size("3g"), std::size_t{3} << 30);
  for (const char* text : {"", "K", "-1", "1.5M", "1,000", "1T", "0x10", "99999999999999G"}) {
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
  }
}

TEST(Quantities, FormattedSizesReadBack) {
  for (const std::size_t size : {0UL, 1023UL, 1024UL, 1536UL, 16UL << 20, 1UL << 40}) {
    EXPECT_EQ(parse_size(format_size(size)), size);
  }
  EXPECT_EQ(format_size(16 << 20), "16M");
}

TEST(Quantities, Seconds) {
  EXPECT_EQ(parse_seconds("0.25"), 250ms);
  EXPECT_EQ(parse_seconds("30s"), 30s);
  for (const char* text : {"", "0", "-1", "nan", "inf", "1e9", "5ms", "1,5"}) {
    EXPECT_EQ(parse_seconds(text), std::nullopt) << text;
  }
}

class CommandLineTest : public testing::Test {
 protected:
  CommandLineTest() {
    go.number("--port", port, 0, 65535, "");
    go.choice("--queue", queue, {"spinlock", "mutex"}, "");
    go.sizes("--sizes", sizes, 0, 4096, "");
    go.several("--without", without, {"a", "b", "c"}, "");
    go.flag("--log", log, "");
  }

  std::string error_from(std::vector<const char*> arguments) {
    arguments.insert(arguments.begin(), "program");
    try {
      program.parse(static_cast<int>(arguments.size()), arguments.data());
      return "";
    } catch (const UsageError& error) {
      return error.what();
    }
  }

  CommandLine program{"program", ""};
  CommandLine go = program.command("go", "");
  std::size_t port = 80;
  std::string queue;
  std::vector<std::size_t> sizes;
  std::set<std::string> without;
  bool log = false;
};

TEST_F(CommandLineTest, Defaults) {
  EXPECT_EQ(error_from({"go"}), "");
  EXPECT_EQ(port, 80U);
  EXPECT_EQ(queue, "spinlock");
  EXPECT_FALSE(go.given("--port"));
}

TEST_F(CommandLineTest, CaseDoesNotMatter) {
  EXPECT_EQ(error_from({"GO", "--Queue", "MUTEX", "--port=010", "--sizes", "4, 1k"}), "");
  EXPECT_EQ(queue, "mutex");
  EXPECT_EQ(port, 10U);
  EXPECT_EQ(sizes, (std::vector<std::size_t>{4, 1024}));
}

TEST_F(CommandLineTest, NoValueIsDropped) {
  EXPECT_EQ(error_from({"go", "--port=1", "--PORT", "2"}),
            "--port is given twice, as '1' and '2'; give one");
  EXPECT_EQ(error_from({"go", "--log", "--log=false"}),
            "--log cannot be 'false'; give the flag alone, or leave it out");
  EXPECT_EQ(error_from({"go", "++"}), "put -- before the argument '++'");
  EXPECT_EQ(error_from({"go", "--port=1", "--port", "1", "--log", "--log"}), "");
  EXPECT_EQ(port, 1U);
  EXPECT_TRUE(log);
}

TEST_F(CommandLineTest, SeveralChoicesAddUp) {
  EXPECT_EQ(error_from({"go", "--without", "c", "--without", "A"}), "");
  EXPECT_EQ(without, (std::set<std::string>{"a", "c"}));
  EXPECT_EQ(error_from({"go", "--without", "a, b"}), "");
  EXPECT_EQ(without, (std::set<std::string>{"a", "b"}));
  EXPECT_EQ(error_from({"go", "--without", "x", "--without", "a"}),
            "--without cannot be 'x'; give a|b|c");
  EXPECT_EQ(error_from({"go", "--without", ""}), "--without cannot be ''; give a|b|c");
}

TEST_F(CommandLineTest, ErrorsNameTheCauseAndTheRemedy) {
  EXPECT_EQ(error_from({"go", "--port", "65536"}),
            "--port cannot be '65536'; give a whole number from 0 to 65535");
  EXPECT_EQ(error_from({"go", "--queue", "x"}), "--queue cannot be 'x'; give spinlock|mutex");
  EXPECT_EQ(error_from({"og"}), "'og' is not a command; give a command first: go (see --help)");
  EXPECT_EQ(error_from({}), "give a command first: go (see --help)");
}

TEST(ExitStatus, FollowsTheKindOfFailureAndIsOneLine) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(exit_status_of([] {}), 0);
  EXPECT_EQ(exit_status_of([] { throw UsageError("a\nb"); }), 2);
  EXPECT_EQ(exit_status_of([] { throw Unavailable("c"); }), 69);
  EXPECT_EQ(exit_status_of([] { throw std::runtime_error("d"); }), 1);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "unit-app: a?b\nunit-app: c\nunit-app: d\n");
}

}  // namespace
}  // namespace ladder
