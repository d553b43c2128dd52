#include <deque>
#include <future>
#include <list>
#include <random>
#include <thread>

#include "buffers.hpp"

namespace ladder::sync::test {
namespace {

// All that the receiver has to say, such as "lagged:2 3 4 empty".
template <typename Buffer>
std::string drain(Receiver<Buffer>& receiver) {
  const std::string word = text(receiver.try_receive());
  return word == "empty" || word == "closed" ? word : word + " " + drain(receiver);
}

template <typename Buffer>
void send_range(const Sender<Buffer>& sender, int first, int last) {
  for (int value = first; value <= last; ++value) sender.send(number(value));
}

template <typename Buffer>
class Channel : public testing::Test {};
TYPED_TEST_SUITE(Channel, Buffers, BufferNames);

TYPED_TEST(Channel, EveryReceiverGetsWhatIsSentAfterItSubscribes) {
  const Sender<TypeParam> sender(8);
  EXPECT_EQ(sender.send(number(1)), 0u);
  auto early = sender.subscribe();
  EXPECT_EQ(sender.send(number(2)), 1u);
  auto late = sender.subscribe();
  EXPECT_EQ(sender.send(number(3)), 2u);
  EXPECT_EQ(drain(early), "2 3 empty");
  EXPECT_EQ(drain(late), "3 empty");
}

TYPED_TEST(Channel, ANewThreadMayFindItEmpty) {
  const Sender<TypeParam> sender(8);
  auto receiver = sender.subscribe();
  EXPECT_EQ(std::async(std::launch::async, [&] { return drain(receiver); }).get(), "empty");
}

TYPED_TEST(Channel, ALateReceiverLagsOnceAndResumesAtTheOldest) {
  const Sender<TypeParam> sender(3);  // becomes 4
  auto receiver = sender.subscribe();
  send_range(sender, 1, 4);
  EXPECT_EQ(drain(receiver), "1 2 3 4 empty");
  send_range(sender, 5, 9);
  EXPECT_EQ(drain(receiver), "lagged:1 6 7 8 9 empty");
  send_range(sender, 10, 113);
  EXPECT_EQ(drain(receiver), "lagged:100 110 111 112 113 empty");
}

TYPED_TEST(Channel, ClosesWithItsLastSenderAndIsDrainedFirst) {
  auto sender = std::make_unique<Sender<TypeParam>>(1);
  auto copy = std::make_unique<Sender<TypeParam>>(*sender);
  auto receiver = sender->subscribe();
  sender.reset();
  EXPECT_EQ(drain(receiver), "empty");
  send_range(*copy, 1, 3);
  copy.reset();
  EXPECT_EQ(drain(receiver), "lagged:2 3 closed");
  EXPECT_EQ(text(receiver.receive()), "closed");
}

TYPED_TEST(Channel, FreesAValueOnceNobodyCanReadIt) {
  const Sender<TypeParam> sender(2);
  const Number value = number(1);
  auto first = sender.subscribe();
  {
    auto second = sender.subscribe();
    sender.send(value);
    first.try_receive();
    EXPECT_EQ(value.use_count(), 2);
    second.try_receive();
    EXPECT_EQ(value.use_count(), 1) << "all have read it";
    sender.send(value);
    first.try_receive();
  }
  EXPECT_EQ(value.use_count(), 1) << "its last reader has gone";
  sender.send(value);
  send_range(sender, 2, 3);
  EXPECT_EQ(value.use_count(), 1) << "it was overwritten";
}

TYPED_TEST(Channel, HasLimits) {
  EXPECT_THROW(Sender<TypeParam>(0), std::invalid_argument);
  EXPECT_THROW(Sender<TypeParam>(max_capacity + 1), std::invalid_argument);
  const Sender<TypeParam> sender(1);
  std::deque<Receiver<TypeParam>> receivers;
  while (receivers.size() < max_receivers) receivers.push_back(sender.subscribe());
  EXPECT_THROW(sender.subscribe(), std::length_error);
  EXPECT_EQ(sender.send(number(1)), max_receivers);
}

TYPED_TEST(Channel, AgreesWithAPlainModel) {
  constexpr int capacity = 4;
  const Sender<TypeParam> sender(capacity);
  std::list<std::pair<Receiver<TypeParam>, int>> readers;  // each with the value that it is due
  std::minstd_rand random(1);
  int sent = 0;
  for (int step = 0; step < 10000; ++step) {
    const auto choice = random() % 16;
    if (choice == 0 || readers.empty()) {
      readers.emplace_back(sender.subscribe(), sent);
    } else if (choice == 1 || readers.size() > 4) {
      readers.pop_front();
    } else if (choice < 6) {
      ASSERT_EQ(sender.send(number(sent++)), readers.size());
    } else {
      auto& [receiver, due] = *std::next(readers.begin(), random() % readers.size());
      const int missed = sent - capacity - due;
      const std::string got = text(receiver.poll());
      if (missed > 0) {
        ASSERT_EQ(got, "lagged:" + std::to_string(missed));
        due += missed;
      } else {
        ASSERT_EQ(got, due == sent ? "empty" : std::to_string(due++));
      }
    }
  }
}

template <typename Buffer>
class Waking : public testing::Test {};
TYPED_TEST_SUITE(Waking, Buffers, BufferNames);

TYPED_TEST(Waking, AnEmptyPollBringsOneWakeUp) {
  auto sender = std::make_unique<Sender<TypeParam>>(8);
  int wakes = 0;
  auto receiver = sender->subscribe([&] { ++wakes; });
  EXPECT_EQ(drain(receiver), "empty");
  sender->send(number(1));
  EXPECT_EQ(wakes, 0) << "try_receive() asks for none";
  EXPECT_EQ(text(receiver.poll()), "1");
  EXPECT_EQ(text(receiver.poll()), "empty");
  EXPECT_EQ(text(receiver.poll()), "empty");
  send_range(*sender, 2, 3);
  EXPECT_EQ(wakes, 1);
  EXPECT_EQ(drain(receiver), "2 3 empty");
  receiver.poll();
  sender.reset();
  EXPECT_EQ(wakes, 2);
}

// With threads, a send would have to fall into a gap of a few nanoseconds.
TEST(Parking, FailsIfASendHasJustChangedTheSlot) {
  MwcasRing<Number> buffer(1);
  Waiter waiter([] {});
  const Entry<Number> sent(number(1));
  Word slot(to_value(&sent));
  ASSERT_FALSE(buffer.park(waiter, 0, slot, nullptr))
      << "The mistake: park() joined the list although the slot had changed. The send that "
         "changed it has already woken the list, so this receiver would sleep beside a value.";
  EXPECT_FALSE(waiter.listed()) << "The mistake: park() failed, and did not unlink() the waiter.";
  EXPECT_EQ(buffer.take_waiters(), nullptr);

  EXPECT_TRUE(buffer.park(waiter, 0, slot, &sent));
  EXPECT_EQ(buffer.take_waiters(), &waiter);
}

TYPED_TEST(Waking, ReceiversThatHaveGoneAreNeitherWokenNorKept) {
  const Sender<TypeParam> sender(8);
  const auto wakes = std::make_shared<int>(0);
  bool woken = false;
  auto stays = sender.subscribe([&] { woken = true; });
  stays.poll();
  for (int i = 0; i < 101; ++i) sender.subscribe([wakes] { ++*wakes; }).poll();
  EXPECT_LE(wakes.use_count(), 3);
  woken = false;
  stays.poll();
  sender.send(number(1));
  EXPECT_EQ(*wakes, 0);
  EXPECT_TRUE(woken);
}

TYPED_TEST(Waking, ASenderStuckInAWakerHoldsUpNoOtherSender) {
  const Sender<TypeParam> sender(8);
  std::promise<void> entered, released;
  auto receiver = sender.subscribe([&] {
    entered.set_value();
    released.get_future().wait();
  });
  receiver.poll();
  const std::jthread stuck([&] { sender.send(number(1)); });
  entered.get_future().wait();
  sender.send(number(2));
  EXPECT_EQ(drain(receiver), "1 2 empty");
  released.set_value();
}

}  // namespace
}  // namespace ladder::sync::test
