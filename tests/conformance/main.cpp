#include <gtest/gtest.h>
#include <sys/prctl.h>

#include <cerrno>
#include <cstdlib>
#include <deque>
#include <iostream>

#include "../ci.hpp"
#include "harness/server.hpp"

namespace ladder::conformance {
namespace {

constexpr const char* usage =
    R"( [OPTION...] http|broker PROGRAM [FLAG...]

Starts PROGRAM afresh for each test, with the FLAGs, and talks to it over loopback.
If the FLAGs have --tls-cert, it talks TLS.

  --excuse NAME     half-close, or threads if --threads has no effect; may be repeated.
                    The stress suite also has fair-accept and long-queue
  --mechanism NAME  also check how it waits: qt, threads, poll, epoll, aio or io-uring
  --patience S      give up on any one wait after S seconds, from 6 to 25 (default 20)
  --on-hang SCRIPT  when a wait fails, run `sh SCRIPT PID` on the server before it is stopped
  --wait-for-debugger  print each server's PID, wait until a debugger has it, and then for hours
  --left-out NAME   only report that the stage NAME was not built
  --gtest_...       GoogleTest's options, such as --gtest_filter='HttpRanges.*'

On a slow machine, set LADDER_SLOWDOWN to a number from 1 to 100. It multiplies the patience, and
the timeouts that PROGRAM is given.

Exits 0 if all pass, 1 if any fails, 2 for bad usage, and 77 if PROGRAM cannot run on this
system (1 if CI is set).
)";

constexpr int unavailable_status = 69;
constexpr int skipped_status = 77;

using Words = std::deque<std::string>;

std::string take(Words& words, const std::set<std::string>& choices = {}) {
  if (words.empty()) throw std::invalid_argument("an argument is missing");
  std::string word = std::move(words.front());
  words.pop_front();
  if (!choices.empty() && !choices.contains(word)) throw std::invalid_argument("unknown: " + word);
  return word;
}

void read_option(Words& words) {
  const std::string option =
      take(words, {"--excuse", "--mechanism", "--patience", "--on-hang", "--wait-for-debugger"});
  if (option == "--on-hang") {
    subject.on_hang = take(words);
  } else if (option == "--wait-for-debugger") {
    subject.waits_for_debugger = true;
    subject.patience = std::chrono::hours(8);
  } else if (option == "--excuse") {
    subject.excuses.insert(take(words, {"half-close", "threads", "fair-accept", "long-queue"}));
  } else if (option == "--mechanism") {
    subject.mechanism = take(words, {"qt", "threads", "poll", "epoll", "aio", "io-uring"});
  } else {
    const double seconds = std::strtod(take(words).c_str(), nullptr);
    if (!(seconds >= 6 && seconds <= 25)) throw std::invalid_argument("bad --patience");
    subject.patience = Seconds(seconds) * test::slowdown();
  }
}

void read_subject(Words words) {
  const auto at_flag = [&] { return !words.empty() && words.front().starts_with("--"); };
  while (at_flag()) read_option(words);
  subject.protocol = take(words, {"http", "broker"});
  subject.program = take(words);
  while (!words.empty()) {
    const std::string flag = take(words);
    const std::string value = words.empty() || at_flag() ? "" : take(words);
    if (subject.mode.emplace(flag, value).first->second != value) {
      throw std::invalid_argument(flag + " is given twice; a list takes commas");
    }
  }
}

// Suites named Http... and Broker... belong to one protocol; the others serve both.
void leave_out_other_suites() {
  std::string& filter = testing::GTEST_FLAG(filter);
  filter += contains(filter, "-") ? ":" : "-";
  filter += subject.protocol == "http" ? "Broker*" : "Http*";
  if (!subject.uses_tls()) filter += ":*Tls*";
  if (subject.mechanism.empty()) filter += ":*Mechanism*";
}

int skip(const std::string& reason) {
  const bool strict = ladder::test::in_ci();
  std::cout << (strict ? "Failed, as CI skips nothing: " : "Skipped: ") << reason;
  return strict ? 1 : skipped_status;
}

// After a second signal a server exits without joining its threads, as it must. One that was built
// with ThreadSanitizer would report that, and change its exit status.
void allow_unjoined_threads() {
  const char* const given = std::getenv("TSAN_OPTIONS");
  const std::string options = std::string("report_thread_leaks=0 ") + (given ? given : "");
  ::setenv("TSAN_OPTIONS", options.c_str(), 1);
}

int run_suite() {
  allow_unjoined_threads();
  // The labs' grader believes our exit status, so a student's server must not be able to trace us.
  if (!subject.on_hang.empty()) ::prctl(PR_SET_DUMPABLE, 0);
  if (!testing::GTEST_FLAG(list_tests)) {
    // A program that cannot start is reported once, not by every test.
    Server trial({});
    if (!trial.wait_until_listening()) {
      if (trial.wait() == unavailable_status) return skip(trial.standard_error());
      throw Failure(trial.command_line() + " " + trial.fate() + "\n" + trial.standard_error());
    }
    transcript::take();
  }
  leave_out_other_suites();
  const int status = RUN_ALL_TESTS();
  if (testing::UnitTest::GetInstance()->test_to_run_count() == 0) throw Failure("no test matches");
  return status;
}

}  // namespace
}  // namespace ladder::conformance

int main(int argc, char** argv) {
  using namespace ladder::conformance;
  const char* const name = program_invocation_short_name;
  if (argc == 2 && argv[1] == std::string_view("--help")) {
    std::cout << "usage: " << name << usage;
    return 0;
  }
  try {
    testing::InitGoogleTest(&argc, argv);
    const Words words(argv + 1, argv + argc);
    if (words.size() == 2 && words[0] == "--left-out") {
      return skip(words[1] + " was left out of the build; ./ladder doctor says why\n");
    }
    read_subject(words);
    return run_suite();
  } catch (const std::invalid_argument& error) {
    std::cerr << name << ": " << error.what() << "\nusage: " << name << usage;
    return 2;
  } catch (const std::exception& error) {
    std::cerr << name << ": " << error.what() << "\n";
    return 1;
  }
}
