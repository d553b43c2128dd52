#include "sync/mwcas.hpp"

#include <gtest/gtest.h>

#include <array>
#include <future>
#include <random>
#include <thread>
#include <vector>

namespace ladder::sync {
namespace {

// Starts an operation on a thread of its own, which then stands still until resume().
class Suspended {
 public:
  explicit Suspended(std::initializer_list<Change> changes) {
    result_ = std::async(std::launch::async, [this, changes] {
      Operation operation(changes);
      started_.set_value();
      resumed_.get_future().wait();
      return operation.finish();
    });
    started_.get_future().wait();
  }

  bool resume() {
    resumed_.set_value();
    return result_.get();
  }

 private:
  std::promise<void> started_;
  std::promise<void> resumed_;
  std::future<bool> result_;
};

template <typename Work>
void on_threads(unsigned count, Work work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (unsigned index = 0; index < count; ++index) threads.emplace_back(work, index);
}

TEST(Mwcas, ChangesEveryWord) {
  Word a(1), b(2), c(3);
  EXPECT_TRUE(mwcas({{&c, 3, Word::max_value}, {&a, 1, 10}, {&b, 2, 2}}));
  EXPECT_EQ(a.read(), 10u);
  EXPECT_EQ(b.read(), 2u);
  EXPECT_EQ(c.read(), Word::max_value);
}

TEST(Mwcas, ChangesNoneIfAnyOneDiffers) {
  for (std::size_t odd = 0; odd < 3; ++odd) {
    std::array<Word, 3> words;
    ASSERT_TRUE(mwcas({{&words[odd], 0, 5}}));
    EXPECT_FALSE(mwcas({{&words[0], 0, 1}, {&words[1], 0, 1}, {&words[2], 0, 1}}));
    for (std::size_t i = 0; i < 3; ++i) EXPECT_EQ(words[i].read(), i == odd ? 5u : 0u);
  }
}

TEST(Mwcas, RefusesWhatItCannotDo) {
  std::array<Word, 9> w;
  const auto set = [&](std::size_t i) { return Change{&w[i], 0, 1}; };
  EXPECT_THROW(Word(Word::max_value + 1), std::invalid_argument);
  EXPECT_THROW(mwcas({}), std::invalid_argument);
  EXPECT_THROW(mwcas({set(0), set(1), set(0)}), std::invalid_argument);
  EXPECT_THROW(mwcas({{&w[0], 0, Word::max_value + 1}}), std::invalid_argument);
  EXPECT_THROW(mwcas({set(0), set(1), set(2), set(3), set(4), set(5), set(6), set(7), set(8)}),
               std::invalid_argument);
  EXPECT_TRUE(mwcas({set(7), set(1), set(2), set(3), set(4), set(5), set(6), set(0)}));
}

TEST(Helping, AReadFinishesASuspendedOperation) {
  std::array<Word, 3> words;
  Suspended owner({{&words[2], 0, 3}, {&words[0], 0, 1}, {&words[1], 0, 2}});
  EXPECT_EQ(words[2].read(), 0u) << "the owner should have taken only the lowest address";
  EXPECT_EQ(words[0].read(), 1u);
  EXPECT_EQ(words[1].read(), 2u);
  EXPECT_EQ(words[2].read(), 3u);
  EXPECT_TRUE(owner.resume());
}

TEST(Helping, AnOperationFinishesTheOneInItsWay) {
  std::array<Word, 3> words;
  Suspended owner({{&words[1], 0, 1}, {&words[2], 0, 2}});
  EXPECT_TRUE(mwcas({{&words[0], 0, 7}, {&words[1], 1, 8}}));
  EXPECT_EQ(words[2].read(), 2u);
  EXPECT_TRUE(owner.resume());
  EXPECT_EQ(words[1].read(), 8u);
}

TEST(Helping, ACasOfOneWordFinishesTheOperationInItsWay) {
  std::array<Word, 2> words;
  Suspended owner({{&words[0], 0, 1}, {&words[1], 0, 2}});
  EXPECT_TRUE(words[0].compare_and_swap(1, 7));
  EXPECT_FALSE(words[1].compare_and_swap(0, 8));
  EXPECT_THROW(words[1].compare_and_swap(2, Word::max_value + 1), std::invalid_argument);
  EXPECT_TRUE(owner.resume());
  EXPECT_EQ(words[0].read(), 7u);
  EXPECT_EQ(words[1].read(), 2u);
}

TEST(Helping, AHelperUndoesAnOperationThatCannotSucceed) {
  std::array<Word, 2> words;
  Suspended owner({{&words[0], 0, 1}, {&words[1], 0, 2}});
  EXPECT_TRUE(mwcas({{&words[1], 0, 9}}));
  EXPECT_EQ(words[0].read(), 0u);
  EXPECT_TRUE(mwcas({{&words[1], 9, 0}}));
  EXPECT_FALSE(owner.resume());
  EXPECT_EQ(words[1].read(), 0u);
}

TEST(Helping, FollowsAChainOfSuspendedOperations) {
  std::array<Word, 21> words;
  std::vector<std::unique_ptr<Suspended>> owners;
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    // Each needs its second word as the next operation will leave it.
    const std::uint64_t second = i + 2 < words.size() ? 1 : 0;
    const std::initializer_list<Change> changes{{&words[i], 0, 1}, {&words[i + 1], second, 2}};
    owners.push_back(std::make_unique<Suspended>(changes));
  }
  EXPECT_EQ(words[0].read(), 1u);
  for (std::size_t i = 1; i < words.size(); ++i) EXPECT_EQ(words[i].read(), 2u);
  for (const auto& owner : owners) EXPECT_TRUE(owner->resume());
}

TEST(Helping, ALateOwnerDoesNotApplyItsChangeTwice) {
  std::array<Word, 2> words;
  Suspended owner({{&words[0], 0, 1}, {&words[1], 0, 1}});
  EXPECT_TRUE(mwcas({{&words[0], 1, 0}, {&words[1], 1, 0}}));
  EXPECT_TRUE(owner.resume());
  EXPECT_EQ(words[0].read(), 0u);
  EXPECT_EQ(words[1].read(), 0u);
}

TEST(Helping, OthersCarryOnWhileOneThreadIsSuspended) {
  std::array<Word, 2> words;
  Suspended owner({{&words[0], 0, 1}, {&words[1], 0, 1}});
  on_threads(3, [&](unsigned) {
    for (int done = 0; done < 2000;) {
      const std::uint64_t count = words[0].read();
      done += mwcas({{&words[0], count, count + 1}, {&words[1], count, count + 1}}) ? 1 : 0;
    }
  });
  EXPECT_EQ(words[1].read(), 6001u);
  EXPECT_TRUE(owner.resume());
}

// Small balances come back again and again, which is what a late helper needs to do harm.
TEST(MwcasStress, TransfersKeepTheTotal) {
  std::array<Word, 4> accounts{Word(1), Word(1), Word(1), Word(1)};
  std::array<std::atomic<std::int64_t>, 4> ledger{1, 1, 1, 1};
  on_threads(6, [&](unsigned seed) {
    std::minstd_rand random(seed + 1);
    for (int round = 0; round < 20000; ++round) {
      const std::size_t from = random() % 4;
      const std::size_t to = (from + 1 + random() % 3) % 4;
      const std::uint64_t source = accounts[from].read();
      const std::uint64_t target = accounts[to].read();
      if (source == 0) continue;
      Operation transfer(
          {{&accounts[from], source, source - 1}, {&accounts[to], target, target + 1}});
      if (round % 512 == 0) std::this_thread::yield();
      if (!transfer.finish()) continue;
      --ledger[from];
      ++ledger[to];
    }
  });
  for (std::size_t i = 0; i < 4; ++i) {
    EXPECT_EQ(static_cast<std::int64_t>(accounts[i].read()), ledger[i]);
  }
}

TEST(MwcasStress, NoReadSeesHalfAnOperation) {
  std::array<Word, 3> words;
  on_threads(4, [&](unsigned index) {
    for (int round = 0; round < 20000; ++round) {
      const std::uint64_t first = words[index % 3].read();
      ASSERT_GE(words[(index + 1) % 3].read(), first);
      mwcas({{&words[0], first, first + 1},
             {&words[1], first, first + 1},
             {&words[2], first, first + 1}});
    }
  });
  EXPECT_GE(words[0].read(), 20000u);
  EXPECT_EQ(words[0].read(), words[2].read());
}

}  // namespace
}  // namespace ladder::sync
