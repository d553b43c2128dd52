#pragma once

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "sync/entry.hpp"
#include "sync/mwcas.hpp"
#include "sync/waiter.hpp"

namespace ladder::sync {

/// A channel's buffer, without locks. Where MutexRing holds its mutex, this reads some words,
/// and then changes them in one mwcas() if they are still the same. Use it through Sender.
template <typename T>
class MwcasRing {
 public:
  using Value = T;

  explicit MwcasRing(std::size_t capacity) : slots_(capacity) {}
  ~MwcasRing() {
    for (Word& slot : slots_) delete to_pointer<Entry<T>>(slot.read());
  }

  std::size_t send(T value) {
    auto entry = std::make_unique<Entry<T>>(std::move(value));
    for (;;) {
      const Tail tail = read_tail();
      if (tail.receivers == 0) return 0;
      Word& slot = slot_at(tail.position);
      const std::uint64_t old = slot.read();
      entry->prepare(tail.position, tail.receivers);

      if (mwcas({{&tail_, pack(tail), pack({wrap(tail.position + 1), tail.receivers})},
                 {&slot, old, to_value(entry.get())}})) {
        [[maybe_unused]] const Entry<T>* const owned_by_slot = entry.release();
        Waiter::wake_all(take_waiters());  // A park() that comes later sees the new entry.
        discard(to_pointer<Entry<T>>(old));
        return tail.receivers;
      }
    }
  }

  /// Moves `next` past what it returns. If there is nothing, it parks `waiter`, if one is given.
  Received<T> receive(Position& next, Waiter* waiter) {
    for (;;) {
      Word& slot = slot_at(next);
      const Hazard<Entry<T>> entry = protect(slot);
      if (std::optional<T> value = take(entry.get(), next)) {
        next = wrap(next + 1);
        return {Status::value, std::move(*value)};
      }
      // Reads waiters_ first. If that says closed, the tail that we read next is final.
      const std::uint64_t waiters = waiters_.read();
      const std::uint64_t behind = wrap(read_tail().position - next);
      if (behind > slots_.size()) {
        const std::uint64_t missed = behind - slots_.size();
        next = wrap(next + missed);
        return {.status = Status::lagged, .missed = missed};
      }
      if (behind > 0) continue;
      if (waiters == closed) return {Status::closed};
      if (waiter == nullptr || waiter->listed()) return {Status::empty};
      if (park(*waiter, waiters, slot, entry.get())) return {Status::empty};
    }
  }

  /// Joins the list only if the slot is as we found it. Our hazard on the entry there keeps its
  /// address from being reused, so the same address means that nothing has been sent.
  /// It is public so that a test can change the slot at the worst moment.
  bool park(Waiter& waiter, std::uint64_t waiters, Word& slot, const Entry<T>* seen) {
    waiter.link(to_pointer<Waiter>(waiters));
    const bool parked = mwcas({{&slot, to_value(seen), to_value(seen)},  //
                               {&waiters_, waiters, to_value(&waiter)}});
    if (!parked) waiter.unlink();
    return parked;
  }

  Position subscribe() {
    for (;;) {
      const Tail tail = read_tail();
      if (tail.receivers == max_receivers)
        throw std::length_error("a channel has 65,535 receivers");
      if (set_receivers(tail, tail.receivers + 1)) return tail.position;
    }
  }

  /// Gives up the values from `next` on, and returns how many receivers remain.
  std::size_t unsubscribe(Position next) {
    Tail tail = read_tail();
    while (!set_receivers(tail, tail.receivers - 1)) tail = read_tail();
    for (auto back = std::min<Position>(wrap(tail.position - next), slots_.size()); back > 0;
         --back) {
      const Position position = wrap(tail.position - back);
      take(protect(slot_at(position)).get(), position);
    }
    return tail.receivers - 1;
  }

  Waiter* take_waiters() { return swap_waiters(nobody); }
  void close() { Waiter::wake_all(swap_waiters(closed)); }

  /// While this or the next runs, nothing else may use the buffer. So they need no Hazard.
  std::size_t unsubscribe_exclusively(Position next) {
    const Position tail = read_tail().position;
    for (auto back = std::min<Position>(wrap(tail - next), slots_.size()); back > 0; --back) {
      to_pointer<Entry<T>>(slot_at(tail - back).read())->skip_exclusively();
    }
    return unsubscribe(tail);
  }

  void resize(std::size_t capacity) {
    std::vector<Word> slots(capacity);
    const Position tail = read_tail().position;
    for (Word& old : slots_) {
      Entry<T>* const entry = to_pointer<Entry<T>>(old.read());
      if (entry == nullptr || wrap(tail - entry->position()) > capacity) {
        delete entry;
      } else {
        std::construct_at(&slots[entry->position() & (capacity - 1)], to_value(entry));
      }
    }
    slots_.swap(slots);
  }

 private:
  // Two values of waiters_ that are no Waiter's address.
  static constexpr std::uint64_t nobody = 0;
  static constexpr std::uint64_t closed = 1;

  // A send must count exactly the receivers that will read its value. With the count in the same
  // word as the position, that costs no third word. Positions get the other 47 bits, and start
  // just short of wrapping round, so that every test crosses that point.
  struct Tail {
    Position position;
    std::size_t receivers;
  };
  static constexpr int receiver_bits = 16;
  static Position wrap(Position position) { return position & (Word::max_value >> receiver_bits); }
  static std::uint64_t pack(Tail tail) { return tail.position << receiver_bits | tail.receivers; }
  Tail read_tail() {
    const std::uint64_t bits = tail_.read();
    return {bits >> receiver_bits, bits & max_receivers};
  }

  bool set_receivers(Tail tail, std::size_t receivers) {
    return tail_.compare_and_swap(pack(tail), pack({tail.position, receivers}));
  }

  Waiter* swap_waiters(std::uint64_t replacement) {
    for (;;) {
      const std::uint64_t waiters = waiters_.read();
      if (waiters == closed || waiters == replacement) return nullptr;
      if (waiters_.compare_and_swap(waiters, replacement)) return to_pointer<Waiter>(waiters);
    }
  }

  static Hazard<Entry<T>> protect(Word& slot) {
    for (;;) {
      const std::uint64_t address = slot.read();
      Hazard<Entry<T>> entry(to_pointer<Entry<T>>(address));
      if (slot.read() == address) return entry;
    }
  }

  static std::optional<T> take(Entry<T>* entry, Position position) {
    if (entry == nullptr || entry->position() != position) return std::nullopt;
    return entry->take();
  }

  static void discard(Entry<T>* overwritten) {
    if (overwritten == nullptr) return;
    overwritten->expire();
    retire(overwritten);
  }

  Word& slot_at(Position position) { return slots_[position & (slots_.size() - 1)]; }

  std::vector<Word> slots_;  // each the address of an Entry, or 0

  // On a cache line that a receiver with values to read does not need.
  alignas(64) Word tail_{pack({wrap(Position{0} - 3), 0})};
  Word waiters_{nobody};
};

}  // namespace ladder::sync
