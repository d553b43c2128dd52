#include "sync/mwcas.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>

#include "sync/hazard.hpp"
#include "sync/recycled.hpp"

namespace ladder::sync {
namespace {

// A word holds one of three things. On x86-64 and arm64, Linux gives a program addresses of at
// most 48 bits, unless it asks for more or for tags in the top byte.
//
//   a value   0 | 63 bits
//   a mark    1 | 0      | a Descriptor's address     the operation has taken this word
//   a claim   1 | ticket | a Descriptor's address     one thread is about to take it
constexpr std::uint64_t busy_bit = ~Word::max_value;
constexpr int address_bits = 48;
constexpr std::uint64_t address_mask = (std::uint64_t{1} << address_bits) - 1;

// Each thread that works on an operation has its own ticket, so no claim is ever made twice.
using Ticket = std::uint64_t;
constexpr Ticket owners_ticket = 1;
constexpr Ticket last_ticket = Word::max_value >> address_bits;

bool is_claim(std::uint64_t bits) {
  return (bits & Word::max_value) > address_mask;
}

void check_fits(std::uint64_t value) {
  if (value > Word::max_value) throw std::invalid_argument("a Word's value must fit in 63 bits");
}

}  // namespace

/// All that there is to know about one operation, so that any thread can finish it.
class Descriptor final : public Retirable<Descriptor>, public Recycled<Descriptor> {
 public:
  explicit Descriptor(std::initializer_list<Change> changes);

  bool take_first();
  bool complete(Ticket ticket);
  void settle(Word& word, std::uint64_t claim);

  std::optional<Ticket> join();
  void leave();

 private:
  enum class Status { undecided, succeeded, failed };

  bool take(const Change& change, Ticket ticket);
  std::span<Change> changes() { return {changes_.data(), size_}; }
  std::uint64_t mark() const { return busy_bit | to_value(this); }

  std::atomic<Status> status_ = Status::undecided;
  std::atomic<std::uint32_t> workers_ = 1;
  std::atomic<Ticket> tickets_ = owners_ticket;
  std::size_t size_;
  std::array<Change, max_changes> changes_;
};

// Everyone takes words in order of address. Otherwise two operations could each hold a word that
// the other needs, and their threads would help each other round in a circle.
Descriptor::Descriptor(std::initializer_list<Change> unordered) : size_(unordered.size()) {
  if (size_ == 0 || size_ > max_changes) throw std::invalid_argument("mwcas takes 1 to 8 words");
  if (to_value(this) > address_mask) throw std::runtime_error("mwcas needs 48-bit addresses");
  std::size_t sorted = 0;
  for (const Change& change : unordered) {
    check_fits(change.expected | change.desired);
    std::size_t place = sorted++;
    for (; place > 0 && !std::less()(changes_[place - 1].word, change.word); --place) {
      if (changes_[place - 1].word == change.word) {
        throw std::invalid_argument("mwcas was given one word twice");
      }
      changes_[place] = changes_[place - 1];
    }
    changes_[place] = change;
  }
}

// Marks the first word with no claim. No other thread knows of the operation, so it cannot be over.
bool Descriptor::take_first() {
  const Change& change = changes_[0];
  for (;;) {
    std::uint64_t seen = change.expected;
    if (change.word->bits_.compare_exchange_strong(seen, mark())) return true;
    if (seen <= Word::max_value) return false;
    change.word->help(seen);
  }
}

// The owner and any number of helpers run this at once. Each step is a CAS that only one can win.
bool Descriptor::complete(Ticket ticket) {
  Status outcome = Status::succeeded;
  for (const Change& change : changes().subspan(1)) {
    if (!take(change, ticket)) {
      outcome = Status::failed;
      break;
    }
  }

  // The instant at which all the words change, or none.
  Status undecided = Status::undecided;
  status_.compare_exchange_strong(undecided, outcome);

  const bool succeeded = status_ == Status::succeeded;
  for (const Change& change : changes()) {
    std::uint64_t seen = mark();
    change.word->bits_.compare_exchange_strong(seen, succeeded ? change.desired : change.expected);
  }
  return succeeded;
}

// Returns false if the word has another value, or if someone else has decided the operation.
bool Descriptor::take(const Change& change, Ticket ticket) {
  const std::uint64_t claim = mark() | ticket << address_bits;
  while (status_ == Status::undecided) {
    std::uint64_t seen = change.expected;
    if (change.word->bits_.compare_exchange_strong(seen, claim)) {
      settle(*change.word, claim);
      return true;
    }
    if (seen == mark()) return true;
    if (seen <= Word::max_value) return false;
    change.word->help(seen);
  }
  return false;
}

// Why a claim comes first: a thread may sleep just before its CAS, while the operation succeeds
// and the word later returns to the expected value. A mark would then apply the change a second
// time. A claim becomes a mark only if the operation is still undecided, and is otherwise undone.
void Descriptor::settle(Word& word, std::uint64_t claim) {
  std::uint64_t replacement = mark();
  if (status_ != Status::undecided) {
    const auto is_for_word = [&](const Change& change) { return change.word == &word; };
    replacement = std::find_if(changes().begin(), changes().end(), is_for_word)->expected;
  }
  word.bits_.compare_exchange_strong(claim, replacement);
}

// Counts the caller as a helper, and gives it a ticket. There is none if the operation is over or
// the tickets have run out, and the caller then reads its word again.
std::optional<Ticket> Descriptor::join() {
  const Ticket ticket = ++tickets_;
  if (ticket > last_ticket) return std::nullopt;
  std::uint32_t workers = workers_;
  while (workers > 0) {
    if (workers_.compare_exchange_weak(workers, workers + 1)) return ticket;
  }
  return std::nullopt;
}

// The last thread to leave retires the descriptor. The owner cannot, because a slow helper may put
// this address in a word for a moment after the owner has finished.
void Descriptor::leave() {
  if (--workers_ == 0) retire(this);
}

Word::Word(std::uint64_t value) : bits_(value) {
  check_fits(value);
}

bool Word::compare_and_swap(std::uint64_t expected, std::uint64_t desired) {
  check_fits(expected | desired);
  while (read() == expected) {
    std::uint64_t seen = expected;
    if (bits_.compare_exchange_strong(seen, desired)) return true;
  }
  return false;
}

void Word::help(std::uint64_t seen) {
  const Hazard<Descriptor> other(to_pointer<Descriptor>(seen & address_mask));
  if (bits_ != seen) return;  // The descriptor may have been deleted before our hazard.

  if (is_claim(seen)) {
    other->settle(*this, seen);
  } else if (const std::optional<Ticket> ticket = other->join()) {
    other->complete(*ticket);
    other->leave();
  }
}

Operation::Operation(std::initializer_list<Change> changes) {
  auto descriptor = std::make_unique<Descriptor>(changes);
  if (descriptor->take_first()) descriptor_ = descriptor.release();
}

Operation::~Operation() {
  if (descriptor_ != nullptr) finish();
}

bool Operation::finish() {
  Descriptor* descriptor = std::exchange(descriptor_, nullptr);
  if (descriptor == nullptr) return false;
  const bool succeeded = descriptor->complete(owners_ticket);
  descriptor->leave();
  return succeeded;
}

}  // namespace ladder::sync
