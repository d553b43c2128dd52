#include "task.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <string>

#include "event.hpp"

namespace stage07 {
namespace {

Task note_around_wait(Event& event, std::string& notes) {
  notes += "(";
  co_await event.wait();
  notes += ")";
}

Task call_twice(Event& event, std::string& notes) {
  co_await note_around_wait(event, notes);
  notes += "-";
  co_await note_around_wait(event, notes);
  notes += ".";
}

Task count(int& calls) {
  ++calls;
  co_return;
}

Task count_often(int& calls) {
  while (calls < 1'000'000) co_await count(calls);
}

Task hold(Event& event, std::shared_ptr<int> share) {
  co_await event.wait();
  ++*share;
}

Task call_hold(Event& event, std::shared_ptr<int> share) {
  co_await hold(event, share);
}

Task start_two_and_join(Event& first, Event& second, std::string& notes) {
  const Task other = note_around_wait(second, notes);
  co_await note_around_wait(first, notes);
  co_await other;
  notes += ".";
}

TEST(Tasks, RunUntilTheyWaitAndResumeTheirCallerWhenTheyEnd) {
  Event event;
  std::string notes;
  const Task task = call_twice(event, notes);
  EXPECT_EQ(notes, "(");
  event.raise();
  EXPECT_EQ(notes, "()-(");
  EXPECT_FALSE(task.done());
  event.raise();
  EXPECT_EQ(notes, "()-().");
  EXPECT_TRUE(task.done());
}

TEST(Tasks, ThatNeverWaitDoNotFillTheStack) {
  int calls = 0;
  EXPECT_TRUE(count_often(calls).done());
  EXPECT_EQ(calls, 1'000'000);
}

TEST(Tasks, CanBeJoinedBeforeOrAfterTheirEnd) {
  for (const bool other_ends_first : {true, false}) {
    Event first;
    Event second;
    std::string notes;
    const Task task = start_two_and_join(first, second, notes);
    (other_ends_first ? second : first).raise();
    EXPECT_EQ(notes, "(()");
    (other_ends_first ? first : second).raise();
    EXPECT_EQ(notes, "(()).");
  }
}

TEST(Tasks, DestroyedWhileWaitingFreeEveryFrameAndAreNeverResumed) {
  Event event;
  const auto share = std::make_shared<int>(0);
  std::optional<Task> task = call_hold(event, share);
  EXPECT_EQ(share.use_count(), 3);
  task.reset();
  EXPECT_EQ(share.use_count(), 1);
  ASSERT_FALSE(event.has_waiter());
  event.raise();
  EXPECT_EQ(*share, 0);
}

}  // namespace
}  // namespace stage07
