#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "broker/hub.hpp"
#include "broker/inbox.hpp"
#include "broker/outbox.hpp"
#include "broker/rules.hpp"
#include "broker/subscriber.hpp"
#include "broker/timer.hpp"
#include "net/session.hpp"

namespace ladder::broker {

/// One connection to the broker, which its hello makes a client or a worker. It carries messages
/// from its Inbox to the Router and from the Router to its Outbox, and it keeps the deadlines.
/// Other threads touch only its peer's record, its DeliveryQueue and its Subscriber, so nothing
/// else here needs a lock.
class PeerSession final : public Session {
 public:
  PeerSession(Hub& hub, PeerId id, Waker waker);
  ~PeerSession() override { unregister(); }

  std::span<char> input_buffer(std::span<char> lent) override;
  Output output() override { return outbox_.output(); }
  void sent(std::size_t bytes) override;
  void peer_read(TimePoint when) override;
  void input_under_way(std::size_t bytes) override { note_progress(bytes_received_ + bytes); }

 private:
  /// It only moves down this list, and may skip `finishing`.
  enum class Phase : std::uint8_t {
    serving,
    finishing,       ///< The broker is stopping. Jobs that are with a worker may finish.
    saying_goodbye,  ///< The goodbye is in the Outbox, or has left.
  };

  /// What is done with the peer's input.
  enum class Input : std::uint8_t {
    reading,
    paused,      ///< There is no room for its next frame.
    ended,       ///< The peer has ended its half, and every whole frame has been read.
    unwanted,    ///< The broker has stopped reading, and the peer has sent nothing more.
    discarding,  ///< The broker has stopped reading, and the peer may be sending.
  };

  Step plan(TimePoint now) override;
  void on_input(std::string_view bytes) override;
  void on_end_of_input() override;
  void on_stop() override;

  Expected expected() const;
  void note_progress(std::uint64_t bytes_arrived);
  std::optional<Goodbye> try_read_frames(RouterLock& router);
  std::optional<Goodbye> read_frames(RouterLock& router);
  bool has_room_for(Kind kind, std::size_t size, RouterLock& router);
  std::optional<Goodbye> act_on(Kind kind, Message message, RouterLock& router);
  void stop_reading();

  std::optional<Goodbye> serve(TimePoint now);
  bool must_call_router() const;
  std::optional<Goodbye> collect_from_router();
  void collect_deliveries();
  std::optional<Goodbye> collect_from_topics();
  void say_goodbye(const Goodbye& goodbye);
  void end_after_goodbye(TimePoint now);
  void unregister();

  Wait input_wait() const;
  Wait output_wait() const;
  Wait work_wait() const;
  Wait expired_wait(TimePoint now);

  Hub& hub_;
  PeerId id_;
  Waker waker_;
  std::shared_ptr<DeliveryQueue> deliveries_;  // from the hello
  std::shared_ptr<Client> client_;
  std::unique_ptr<Worker> worker_;
  std::unique_ptr<Subscriber> subscriber_;  // from a client's first frame for the topics
  Inbox inbox_;
  Outbox outbox_;

  Phase phase_ = Phase::serving;
  Input input_ = Input::reading;
  PeerStatus status_;  // a client's is kept up to date only once its input or the broker is ending
  bool answered_early_ = false;  // a worker, while jobs were still in the Outbox
  Timer timer_;
  std::uint64_t bytes_received_ = 0;
  std::uint64_t bytes_at_last_progress_ = 0;
};

}  // namespace ladder::broker
