// Random calls, held to a string from which taken bytes are erased.

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "link.hpp"

namespace ladder {
namespace {

// Holes count too, and this much fits in the smallest default buffer.
constexpr std::size_t max_in_kernel = 40'000;

class Walk {
 public:
  Walk(Path path, unsigned seed) : link_(path), random_(seed), scale_(1U << (2 + seed % 10)) {}

  void step() { up_to(3) == 0 ? send() : receive(); }

  void end_stream() {
    ::shutdown(link_.peer.get(), SHUT_WR);
    ASSERT_EQ(link_.receive(1, model_.size()), "");
    ended_ = true;
  }

  void drain() {
    ASSERT_TRUE(link_.receive(model_.size() + 1, 0) == model_);
    ASSERT_TRUE(link_.socket.holes().ranges().empty());
  }

  const std::string& history() const { return history_; }

 private:
  std::size_t up_to(std::size_t most) { return random_() % (most + 1); }

  void send() {
    std::string bytes(1 + up_to(3 * scale_), '\0');
    if (ended_ || taken_.size() + bytes.size() > max_in_kernel) return;
    for (char& byte : bytes) byte = static_cast<char>(random_());
    history_ += fmt::format("send {}\n", bytes.size());
    link_.send(bytes);
    model_ += bytes;
    taken_.resize(taken_.size() + bytes.size());
    ASSERT_EQ(link_.receive(1, model_.size() - 1, MSG_PEEK), model_.substr(model_.size() - 1));
  }

  void receive() {
    const std::size_t offset = up_to(4) == 0 ? 0 : up_to(model_.size() + 2);
    const std::size_t length = 1 + up_to(scale_);
    const int flags = MSG_DONTWAIT | (up_to(3) == 0 ? MSG_PEEK : 0) |
                      (up_to(3) == 0 ? MSG_TRUNC : 0) | (up_to(1) == 0 ? MSG_WAITALL : 0);
    history_ += fmt::format("receive {} at {} with flags {:#x}\n", length, offset, flags);

    const std::string got = link_.receive(length, offset, flags);
    if (offset >= model_.size()) {
      ASSERT_EQ(got, ended_ ? "" : Link::failure(EAGAIN));
      return;
    }
    const std::string expected = model_.substr(offset, length);
    ASSERT_EQ(got, (flags & MSG_TRUNC) ? std::string(expected.size(), '\0') : expected);
    if (!(flags & MSG_PEEK)) erase(offset, expected.size());
    ASSERT_TRUE(link_.socket.holes().ranges() == expected_holes());
  }

  void erase(std::size_t offset, std::size_t length) {
    model_.erase(offset, length);
    std::size_t visible = 0;
    for (char& taken : taken_) {
      if (!taken && visible++ >= offset && visible <= offset + length) taken = 1;
    }
    taken_.erase(0, taken_.find('\0'));
  }

  std::vector<Holes::Range> expected_holes() const {
    std::vector<Holes::Range> holes;
    for (std::size_t at = taken_.find('\1'); at != std::string::npos;) {
      const std::size_t end = std::min(taken_.find('\0', at), taken_.size());
      holes.push_back({at, end - at});
      at = taken_.find('\1', end);
    }
    return holes;
  }

  Link link_;
  std::mt19937 random_;
  const std::size_t scale_;
  std::string model_;
  std::string taken_;  // For each byte that the kernel should hold, 1 if it is in a hole.
  bool ended_ = false;
  std::string history_;
};

using SeekModel = OnBothPaths;
INSTANTIATE_TEST_SUITE_P(, SeekModel, both_paths, path_name);

TEST_P(SeekModel, AgreesWithAString) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    Walk walk(GetParam(), seed);
    for (int step = 0; step < 200 && !HasFailure(); ++step) {
      if (step == 180) walk.end_stream();
      walk.step();
    }
    if (!HasFailure()) walk.drain();
    ASSERT_FALSE(HasFailure()) << "with seed " << seed << ", after:\n" << walk.history();
  }
}

}  // namespace
}  // namespace ladder
