#include <gtest/gtest.h>

#include <memory>
#include <optional>

#include "event.hpp"
#include "task.hpp"

namespace stage07 {
namespace {

// The frame holds one share of `wakes` for as long as it lives.
Task count_wakes(Event& event, std::shared_ptr<int> wakes, int most) {
  while (*wakes < most) {
    co_await event.wait();
    ++*wakes;
  }
}

Task keep_result(Event& event, int& result) {
  result = co_await event.wait();
}

class OneFrame : public testing::Test {
 protected:
  bool frame_lives() const { return wakes.use_count() > 1; }

  Event event;
  std::shared_ptr<int> wakes = std::make_shared<int>(0);
};

TEST_F(OneFrame, EachRaiseEndsOneWait) {
  event.raise();
  const Task task = count_wakes(event, wakes, 2);
  EXPECT_EQ(*wakes, 0) << "a raise before the wait should do nothing";
  event.raise();
  EXPECT_EQ(*wakes, 1);
  ASSERT_TRUE(event.has_waiter()) << "the wait that began inside raise() was forgotten";
  event.raise();
  EXPECT_EQ(*wakes, 2);
  EXPECT_TRUE(task.done());
  EXPECT_FALSE(event.has_waiter());
}

TEST_F(OneFrame, AWaitGivesTheResultOfItsRaise) {
  int result = 0;
  const Task task = keep_result(event, result);
  event.raise(42);
  EXPECT_EQ(result, 42);
}

TEST_F(OneFrame, StaysAfterItsEndUntilItsTaskIsDestroyed) {
  std::optional<Task> task = count_wakes(event, wakes, 0);
  ASSERT_TRUE(frame_lives());
  EXPECT_TRUE(task->done());
  task.reset();
  EXPECT_FALSE(frame_lives());
}

TEST_F(OneFrame, BelongsToTheTaskThatItWasMovedTo) {
  std::optional<Task> first = count_wakes(event, wakes, 1);
  const Task second = std::move(*first);
  first.reset();
  ASSERT_TRUE(frame_lives());
  event.raise();
  EXPECT_TRUE(second.done());
}

TEST_F(OneFrame, DestroyedWhileItWaitsIsNeverResumed) {
  std::optional<Task> task = count_wakes(event, wakes, 1);
  task.reset();
  EXPECT_FALSE(frame_lives());
  EXPECT_FALSE(event.has_waiter()) << "the next raise() would resume a frame that is gone";
}

}  // namespace
}  // namespace stage07
