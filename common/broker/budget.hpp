#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>

namespace ladder::broker {

/// What a request or a reply costs besides its body, so that empty ones are not free.
inline constexpr std::size_t bookkeeping_bytes = 192;

/// Small and large requests wait for room in separate queues, and neither class can take all of the
/// budget from the other. In one queue, a large request would hold up every small one behind it;
/// with no queue, small ones would take each byte as it came free and a large one would never fit.
enum class SizeClass { small, large };

/// The room that one request or reply takes. A reply stays in its request's size class.
struct Charge {
  std::size_t bytes = 0;
  SizeClass size_class = SizeClass::small;
  bool for_reply = false;
};

/// One client's part of the Budget.
class Account {
 public:
  std::size_t held() const { return bytes_by_class_[0] + bytes_by_class_[1]; }

 private:
  friend class Budget;

  std::array<std::size_t, 2> bytes_by_class_{};
  std::size_t replies_ = 0;
  std::optional<Charge> wanted_;  // for its next request
  bool granted_ = false;
  std::optional<std::list<Account*>::iterator> place_in_queue_;
};

/// Keeps count of --max-buffered, and decides whose request is read next. It takes no lock.
class Budget {
 public:
  Budget(std::size_t max_buffered, std::size_t max_message);

  /// Asks for room for the account's next request, and returns whether it has been granted. If not,
  /// the account waits until grant_next() returns it. Asking again keeps its place.
  bool ask(Account& account, std::size_t body_bytes);
  /// Grants room to an account whose turn has come, if there is one.
  Account* grant_next();
  /// Hands over the room that was granted. The caller must release() it in the end.
  static Charge claim(Account& account);
  /// Gives up the account's place in its queue, or room that it was granted and has not claimed.
  void withdraw(Account& account);

  /// Swaps a request's charge for its reply's, whether or not there is room.
  Charge exchange(Account& account, Charge request, std::size_t reply_bytes);
  void release(Account& account, Charge charge);

  bool over_share(const Account& account) const { return account.held() > share_; }
  /// Whether replies have overrun the budget, and more than one client is the cause.
  bool overrun() const { return used() > limit_ && replies_ > most_per_account_; }
  /// Whether any account is in a queue for room.
  bool has_waiting_clients() const { return !waiting_[0].empty() || !waiting_[1].empty(); }
  std::size_t used() const { return bytes_by_class_[0] + bytes_by_class_[1]; }

 private:
  bool fits(Charge charge) const;
  bool fits_share(const Account& account, Charge charge) const;
  void grant(Account& account, Charge charge);
  void update_queue(Account& account);
  void add(Account& account, Charge charge);
  void recount(std::size_t& total, std::size_t& part, std::size_t new_part) const;

  std::size_t limit_;
  std::size_t share_;
  std::size_t most_per_account_;
  std::size_t most_for_small_;

  std::array<std::size_t, 2> bytes_by_class_{};
  std::size_t replies_ = 0;
  std::array<std::list<Account*>, 2> waiting_;
};

}  // namespace ladder::broker
