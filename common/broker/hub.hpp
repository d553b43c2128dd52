#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "broker/router.hpp"
#include "broker/service.hpp"
#include "broker/topics.hpp"
#include "net/sweeper.hpp"

namespace ladder::broker {

/// The broker: what its Sessions share. Any thread may call it.
class Hub final : public Service {
 public:
  explicit Hub(const Settings& settings) : settings_(settings), router_(settings, pool_) {}

  std::unique_ptr<Session> open_session(Waker waker) override;

  const Settings& settings() const { return settings_; }
  BodyPool& pool() { return pool_; }
  Topics& topics() { return topics_; }
  void log(PeerId peer, const Goodbye& goodbye) const;
  /// Whether the process has memory for a frame with a body of this size, and some to spare. A
  /// limit such as `ulimit -d` may be lower than the broker's budgets; see net/spare_memory.hpp.
  bool has_memory_for(Kind kind, std::size_t body_bytes, bool from_client);
  /// Whether some client is waiting for room.
  bool has_waiting_clients() const { return has_waiting_clients_; }
  /// To be called after the Router or the topics may have taken or freed memory.
  void note_memory() { sweeper_.note(router_bytes_ + topics_.held_bytes()); }
  /// How often the Router's lock has been taken.
  std::uint64_t times_locked() const { return times_locked_; }

 private:
  friend class RouterLock;

  static constexpr std::size_t bytes_worth_sweeping = 1024 * 1024;

  const Settings settings_;
  BodyPool pool_{settings_.max_buffered / 4};
  Topics topics_{settings_};
  std::atomic<PeerId> last_id_ = 0;
  std::atomic<std::size_t> bytes_since_memory_check_ = 0;

  // Changed under the lock, and read without it.
  std::atomic<bool> has_waiting_clients_ = false;
  std::atomic<std::size_t> router_bytes_ = 0;
  std::atomic<std::uint64_t> times_locked_ = 0;

  std::mutex mutex_;  // guards the Router, and every peer's record
  Router router_;
  Sweeper sweeper_{bytes_worth_sweeping, [this] { pool_.drop_spares(); }};
};

/// One thread's use of the Router. It takes the lock when first used and keeps it, so that a whole
/// buffer of small frames costs one lock, and the jobs in it reach a worker together.
class RouterLock {
 public:
  explicit RouterLock(Hub& hub) : hub_(hub), lock_(hub.mutex_, std::defer_lock) {}
  RouterLock(const RouterLock&) = delete;
  RouterLock& operator=(const RouterLock&) = delete;
  ~RouterLock() { unlock(); }

  Router* operator->() {
    if (!lock_.owns_lock()) lock_.lock();
    return &hub_.router_;
  }

  /// Lets the Router admit and dispatch, unlocks it until the next use, and only then wakes the
  /// Sessions that have new work. Call it before slow work.
  void unlock();

 private:
  Hub& hub_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace ladder::broker
