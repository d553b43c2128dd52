// Linked into a lab's unit tests, where the student's code shares a process with the test.
//
// The grader sends a random word on standard input. This file takes it before any of that code has
// run, and sends it back with the test's name once the test has ended without a failure. To exit
// early, to print "PASSED" or to write a report therefore earns nothing.

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <string>

namespace {

std::array<char, 32> word;
bool has_word = false;

void take_word(int /*argc*/, char** /*argv*/, char** /*envp*/) {
  has_word = ::recv(STDIN_FILENO, word.data(), word.size(), MSG_DONTWAIT) == std::ssize(word);
}

// The loader calls what is in this section before any constructor.
[[gnu::section(".preinit_array"), gnu::used]] const auto before_all_else = &take_word;

class Witness : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& test) override {
    if (!has_word || test.result()->Failed()) return;
    const std::string proof =
        std::string(word.begin(), word.end()) + test.test_suite_name() + "." + test.name();
    ::send(STDIN_FILENO, proof.data(), proof.size(), MSG_NOSIGNAL);
  }
};

[[maybe_unused]] const bool is_listening = [] {
  testing::UnitTest::GetInstance()->listeners().Append(new Witness);
  return true;
}();

}  // namespace
