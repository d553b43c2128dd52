#pragma once

#include <cstddef>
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
/// Other threads touch only its peer's record and its Subscriber, so nothing else here needs a
/// lock.
class PeerSession final : public Session {
 public:
  PeerSession(Hub& hub, PeerId id, Waker waker);
  ~PeerSession() override { leave(); }

  std::span<char> input_buffer(std::span<char> lent) override;
  Output output() override { return outbox_.output(); }
  void sent(std::size_t bytes) override;
  bool can_be_woken() const override { return true; }

 private:
  Step plan(TimePoint now) override;
  void on_input(std::string_view bytes) override;
  void on_end_of_input() override;
  void on_stop() override;

  bool reading() const;
  Expected expected() const;
  void note_progress(std::size_t bytes);
  std::optional<Goodbye> read_frames(Turn& turn);
  bool has_room_for(Kind kind, std::size_t size, Turn& turn);
  std::optional<Goodbye> act_on(Kind kind, Message message, Turn& turn);

  std::optional<Goodbye> visit_router();
  std::optional<Goodbye> visit_topics();
  std::optional<Goodbye> check_deadlines(TimePoint now);
  void say_goodbye(const Goodbye& goodbye);
  Step plan_parting(TimePoint now);
  void leave();

  Hub& hub_;
  PeerId id_;
  Waker waker_;
  std::shared_ptr<Client> client_;
  std::unique_ptr<Worker> worker_;
  std::unique_ptr<Subscriber> subscriber_;  // from a client's first frame for the topics
  Inbox inbox_;
  Outbox outbox_;

  // As the Router last told them.
  std::size_t unanswered_ = 0;
  std::size_t with_workers_ = 0;
  bool crowded_ = false;

  bool paused_ = false;  // its next request has not been admitted
  bool half_closed_ = false;
  bool shutting_down_ = false;
  bool parting_ = false;        // the goodbye is in the Outbox, or has left
  bool still_talking_ = false;  // it sent something after the broker stopped reading

  std::size_t bytes_since_progress_ = 0;
  Timer input_timer_;
  Timer output_timer_;
  Timer job_timer_;
  Timer half_close_timer_;
  Timer shutdown_timer_;
};

}  // namespace ladder::broker
