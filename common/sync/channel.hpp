#pragma once

#include <atomic>
#include <bit>
#include <functional>
#include <memory>
#include <stdexcept>
#include <utility>

#include "sync/received.hpp"
#include "sync/waiter.hpp"

/// A bounded broadcast channel: every receiver gets every value, in one order, unless it falls so
/// far behind that values are overwritten. `Buffer` holds the values: it is MutexRing<T> or
/// MwcasRing<T>. Both are circular buffers, and have nothing to do with io_uring.
///
///     Sender<MwcasRing<int>> sender(16);
///     auto receiver = sender.subscribe();
///     sender.send(7);
///     receiver.receive().value;  // 7
///
/// A value is destroyed as soon as its last receiver has read it or gone, or it is overwritten.
/// To copy or move one must not throw.
namespace ladder::sync {

/// What a channel's senders and receivers own together.
template <typename Buffer>
struct ChannelState {
  explicit ChannelState(std::size_t capacity) : buffer(capacity) {}

  Buffer buffer;
  std::atomic<std::size_t> senders = 1;
  std::atomic<std::size_t> dismissed = 0;  ///< Waiters in the list whose receivers have gone.
};

/// One reader's place in a channel. One thread at a time may use it.
template <typename Buffer>
class Receiver {
 public:
  using Value = typename Buffer::Value;

  Receiver(Receiver&&) noexcept = default;
  /// Once this returns, the waker is not running and is never called again.
  ~Receiver() {
    if (shared_) dismiss(shared_->buffer.unsubscribe(next_));
  }

  /// Ends it as the destructor does, but gives up its unread values many times faster. No other
  /// thread may use the channel meanwhile.
  void end_exclusively() && {
    dismiss(shared_->buffer.unsubscribe_exclusively(next_));
    shared_.reset();
  }

  /// Ends it as the destructor does, but in constant time, by not giving up its unread values.
  /// Those and all later ones then stay until overwritten, so it is for a channel about to end.
  void abandon() && {
    Waiter::dismiss(std::move(waiter_));
    shared_.reset();
  }

  /// Never waits.
  Received<Value> try_receive() { return shared_->buffer.receive(next_, nullptr); }

  /// For event loops. As try_receive(), but after Status::empty the waker will be called once, at
  /// the latest when there is something new.
  Received<Value> poll() { return shared_->buffer.receive(next_, waiter_.get()); }

  /// Blocks rather than return Status::empty.
  Received<Value> receive() {
    for (;;) {
      Received<Value> received = poll();
      if (received.status != Status::empty) return received;
      waiter_->sleep();
    }
  }

 private:
  template <typename>
  friend class Sender;

  Receiver(std::shared_ptr<ChannelState<Buffer>> shared, std::function<void()> waker)
      : shared_(std::move(shared)),
        waiter_(std::make_unique<Waiter>(std::move(waker))),
        next_(shared_->buffer.subscribe()) {}

  // Empties the list once it has more dismissed waiters than there are receivers. Otherwise only a
  // send empties it, so on a channel with no sends it would grow without limit.
  void dismiss(std::size_t remaining_receivers) {
    if (Waiter::dismiss(std::move(waiter_)) && ++shared_->dismissed > remaining_receivers) {
      shared_->dismissed = 0;
      Waiter::wake_all(shared_->buffer.take_waiters());
    }
  }

  std::shared_ptr<ChannelState<Buffer>> shared_;
  std::unique_ptr<Waiter> waiter_;
  Position next_;
};

/// Makes a channel, and its copies share it. The channel closes when the last of them is destroyed.
/// Any number of threads may use one Sender.
template <typename Buffer>
class Sender {
 public:
  using Value = typename Buffer::Value;

  /// Rounds `capacity` up to a power of two. Throws std::invalid_argument unless it is from 1 to
  /// `max_capacity`.
  explicit Sender(std::size_t capacity)
      : shared_(std::make_shared<ChannelState<Buffer>>(slots_for(capacity))) {}
  Sender(const Sender& other) : shared_(other.shared_) { ++shared_->senders; }
  Sender& operator=(const Sender&) = delete;
  ~Sender() {
    if (--shared_->senders == 0) shared_->buffer.close();
  }

  /// Never waits for room: in a full channel it overwrites the oldest value. Returns the number of
  /// receivers. If that is 0, the value is dropped.
  std::size_t send(Value value) const { return shared_->buffer.send(std::move(value)); }

  /// The new receiver gets what is sent from now on. Throws std::length_error past `max_receivers`.
  ///
  /// `waker` is for Receiver::poll(). It runs on any thread that uses the channel, and should only
  /// signal the receiver's thread: it must not throw, use its Receiver, or wait for a thread that
  /// does.
  Receiver<Buffer> subscribe(std::function<void()> waker = {}) const {
    return {shared_, std::move(waker)};
  }

  /// Changes the capacity, by the constructor's rules, and keeps the newest values that fit. A
  /// channel may grow only if no receiver is lagging. No other thread may use the channel
  /// meanwhile, even to make or destroy a Receiver.
  void resize(std::size_t capacity) const { shared_->buffer.resize(slots_for(capacity)); }

 private:
  static std::size_t slots_for(std::size_t capacity) {
    if (capacity == 0 || capacity > max_capacity) {
      throw std::invalid_argument("a channel's capacity must be from 1 to 16,777,216");
    }
    return std::bit_ceil(capacity);
  }

  std::shared_ptr<ChannelState<Buffer>> shared_;
};

}  // namespace ladder::sync
