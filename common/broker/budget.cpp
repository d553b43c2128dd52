#include "broker/budget.hpp"

#include <algorithm>

namespace ladder::broker {
namespace {

constexpr std::size_t index(SizeClass size_class) {
  return static_cast<std::size_t>(size_class);
}

}  // namespace

// However tiny the budget, one request of the largest size must fit in it.
Budget::Budget(std::size_t max_buffered, std::size_t max_message)
    : limit_(std::max(max_buffered, max_message + bookkeeping_bytes)),
      share_(max_buffered / 4),
      most_per_account_(std::max(share_, max_message + bookkeeping_bytes)),
      most_for_small_(std::min<std::size_t>(max_buffered / 16, 256 * 1024)) {}

bool Budget::ask(Account& account, std::size_t body_bytes) {
  if (account.wanted_) return account.granted_;
  const std::size_t bytes = body_bytes + bookkeeping_bytes;
  const Charge charge{bytes, bytes <= most_for_small_ ? SizeClass::small : SizeClass::large};
  account.wanted_ = charge;
  if (waiting_[index(charge.size_class)].empty() && fits_share(account, charge) && fits(charge)) {
    grant(account, charge);
  }
  update_queue(account);
  return account.granted_;
}

Account* Budget::grant_next() {
  for (const std::list<Account*>& queue : waiting_) {
    if (queue.empty()) continue;
    Account& account = *queue.front();
    const Charge charge = account.wanted_.value();
    if (!fits(charge)) continue;
    grant(account, charge);
    update_queue(account);
    return &account;
  }
  return nullptr;
}

Charge Budget::claim(Account& account) {
  const Charge charge = account.wanted_.value();
  account.wanted_.reset();
  account.granted_ = false;
  return charge;
}

void Budget::withdraw(Account& account) {
  if (!account.wanted_) return;
  if (account.granted_) {
    release(account, claim(account));
    return;
  }
  if (account.place_in_queue_) {
    waiting_[index(account.wanted_->size_class)].erase(*account.place_in_queue_);
  }
  account.place_in_queue_.reset();
  account.wanted_.reset();
}

Charge Budget::exchange(Account& account, Charge request, std::size_t reply_bytes) {
  const Charge reply{reply_bytes + bookkeeping_bytes, request.size_class, true};
  add(account, reply);
  release(account, request);
  return reply;
}

void Budget::release(Account& account, Charge charge) {
  std::size_t& held = account.bytes_by_class_[index(charge.size_class)];
  recount(bytes_by_class_[index(charge.size_class)], held, held - charge.bytes);
  if (charge.for_reply) recount(replies_, account.replies_, account.replies_ - charge.bytes);
  update_queue(account);
}

// Large requests always leave an eighth for small ones. Small ones keep to a quarter while a large
// one waits, so that it fits at the latest when the large ones before it are done.
bool Budget::fits(Charge charge) const {
  if (used() + charge.bytes > limit_) return false;
  const std::size_t in_class = bytes_by_class_[index(charge.size_class)];
  if (charge.size_class == SizeClass::large) {
    return in_class == 0 || in_class + charge.bytes <= limit_ - limit_ / 8;
  }
  return waiting_[index(SizeClass::large)].empty() || in_class + charge.bytes <= limit_ / 4;
}

bool Budget::fits_share(const Account& account, Charge charge) const {
  return account.held() == 0 || account.held() + charge.bytes <= share_;
}

void Budget::grant(Account& account, Charge charge) {
  add(account, charge);
  account.granted_ = true;
}

// An account that is waiting for its own share stays out of the queue, where it would block others.
void Budget::update_queue(Account& account) {
  if (!account.wanted_) return;
  std::list<Account*>& queue = waiting_[index(account.wanted_->size_class)];
  const bool belongs = !account.granted_ && fits_share(account, *account.wanted_);
  if (belongs && !account.place_in_queue_) {
    account.place_in_queue_ = queue.insert(queue.end(), &account);
  } else if (!belongs && account.place_in_queue_) {
    queue.erase(*account.place_in_queue_);
    account.place_in_queue_.reset();
  }
}

void Budget::add(Account& account, Charge charge) {
  std::size_t& held = account.bytes_by_class_[index(charge.size_class)];
  recount(bytes_by_class_[index(charge.size_class)], held, held + charge.bytes);
  if (charge.for_reply) recount(replies_, account.replies_, account.replies_ + charge.bytes);
}

// Replies are never refused, so they can take a client far past its share. That excess is left out
// of the totals, or one client that does not read could pause all the others.
void Budget::recount(std::size_t& total, std::size_t& part, std::size_t new_part) const {
  total -= std::min(part, most_per_account_);
  total += std::min(new_part, most_per_account_);
  part = new_part;
}

}  // namespace ladder::broker
