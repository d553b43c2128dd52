#include "broker/peer_session.hpp"

#include <new>
#include <utility>

namespace ladder::broker {
namespace {

Goodbye out_of_memory() {
  return {Code::too_large, "the broker has no memory left for this frame; try again later"};
}

Goodbye shutting_down() {
  return {Code::shutting_down, "the broker is shutting down"};
}

Goodbye goodbye_after(Wait expired) {
  switch (expired) {
    case Wait::hello:
      return {Code::timed_out, "no hello came within --timeout"};
    case Wait::rest_of_frame:
      return {Code::timed_out, "a frame stalled for --timeout"};
    case Wait::peer_to_read:
      return {Code::timed_out, "this peer read nothing for --timeout"};
    case Wait::oldest_job:
      return {Code::timed_out, "a job was not answered within --job-timeout"};
    case Wait::last_replies:
      return {Code::timed_out, "replies were still due --timeout after the end of input"};
    default:
      return shutting_down();
  }
}

}  // namespace

PeerSession::PeerSession(Hub& hub, PeerId id, Waker waker)
    : hub_(hub), id_(id), waker_(std::move(waker)), outbox_(hub.pool()) {}

// The last few bytes of a body go to the lent buffer, where the next frames can come with them.
std::span<char> PeerSession::input_buffer(std::span<char> lent) {
  const std::span<char> unfilled = inbox_.unfilled();
  return input_ == Input::reading && unfilled.size() > small_body_bytes ? unfilled : lent;
}

void PeerSession::sent(std::size_t bytes) {
  if (bytes > 0) timer_.restart(output_wait());
  outbox_.sent(bytes);
}

void PeerSession::peer_read(TimePoint when) {
  timer_.count_from(output_wait(), hub_.settings(), when);
}

// Input that is not wanted is still received, and discarded: a peer that is blocked in a write
// would never read its goodbye.
Step PeerSession::plan(TimePoint now) {
  if (phase_ != Phase::saying_goodbye) {
    if (const std::optional<Goodbye> goodbye = serve(now)) say_goodbye(*goodbye);
  }
  if (phase_ == Phase::saying_goodbye) end_after_goodbye(now);
  return {
      .receive = input_ != Input::paused, .send = !outbox_.empty(), .deadline = timer_.deadline()};
}

void PeerSession::on_input(std::string_view bytes) {
  if (input_ == Input::unwanted) input_ = Input::discarding;
  if (input_ == Input::discarding) return;
  bytes_received_ += bytes.size();
  note_progress(bytes_received_);
  inbox_.lend(bytes);
  RouterLock router(hub_);
  const std::optional<Goodbye> goodbye = try_read_frames(router);
  router.unlock();
  inbox_.keep();
  if (goodbye) say_goodbye(*goodbye);
}

// A paused client's input counts as ended only when the frames that it has sent have been read.
void PeerSession::on_end_of_input() {
  if (input_ == Input::reading) input_ = Input::ended;
  if (input_ == Input::unwanted) input_ = Input::discarding;
  if (client_ || phase_ == Phase::saying_goodbye) return;
  unregister();
  close();
}

void PeerSession::on_stop() {
  if (phase_ == Phase::serving) phase_ = Phase::finishing;
  if (!worker_) stop_reading();
  hub_.topics().stop();
  RouterLock(hub_)->stop();
}

Expected PeerSession::expected() const {
  if (client_) return Expected::request;
  if (!worker_) return Expected::hello;
  return status_.unanswered > 0 ? Expected::reply : Expected::nothing;
}

// Restarts the frame's timer at any byte. But while other clients wait for room, it takes an eighth
// of the body to restart it. Otherwise a very slow sender could hold its room for ever.
void PeerSession::note_progress(std::uint64_t bytes_arrived) {
  const bool others_wait = client_ && hub_.has_waiting_clients();
  if (others_wait && bytes_arrived < bytes_at_last_progress_ + inbox_.open_body_bytes() / 8) return;
  bytes_at_last_progress_ = bytes_arrived;
  timer_.restart(Wait::rest_of_frame);
}

// Another thread may take the last memory just after has_memory_for() has allowed a frame.
std::optional<Goodbye> PeerSession::try_read_frames(RouterLock& router) {
  try {
    return read_frames(router);
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  }
}

// Goes on until the input runs out, a request finds no room, or a frame is refused.
std::optional<Goodbye> PeerSession::read_frames(RouterLock& router) {
  while (input_ == Input::reading) {
    const std::optional<Header>& header = inbox_.header();
    if (!header) break;
    const Kind kind = header->kind;  // copied, because finish() clears the header
    if (!inbox_.is_open()) {
      if (auto goodbye = check_header(*header, expected(), hub_.settings().max_message)) {
        return goodbye;
      }
      if (!inbox_.can_open()) break;
      const std::size_t size = body_bytes(*header).value_or(0);
      if (client_ && !has_room_for(kind, size, router)) {
        input_ = Input::paused;
        break;
      }
      if (size > small_body_bytes) router.unlock();
      if (!hub_.has_memory_for(kind, size, client_ != nullptr)) return out_of_memory();
      inbox_.open(hub_.pool());
    }
    std::optional<Message> message = inbox_.finish();
    if (!message) break;
    timer_.restart(Wait::rest_of_frame);
    if (auto goodbye = act_on(kind, std::move(*message), router)) return goodbye;
  }
  return std::nullopt;
}

bool PeerSession::has_room_for(Kind kind, std::size_t size, RouterLock& router) {
  if (!is_for_topics(kind)) return router->admit(*client_, size);
  return kind == Kind::event || !subscriber_ || !subscriber_->full();
}

std::optional<Goodbye> PeerSession::act_on(Kind kind, Message message, RouterLock& router) {
  if (is_for_topics(kind)) {
    router.unlock();
    if (!subscriber_)
      subscriber_ = std::make_unique<Subscriber>(hub_.topics(), hub_.pool(), waker_);
    return subscriber_->act_on(kind, std::move(message.body));
  }
  if (client_) {
    router->submit(client_, std::move(message));
  } else if (kind == Kind::goodbye) {
    router->remove(*worker_);  // without blame: it has started none of its jobs
    worker_.reset();
    stop_reading();
    close();
  } else if (worker_) {
    router->sent(*worker_, outbox_.take_sent_count());
    router->answer(*worker_, std::move(message));
    answered_early_ = !outbox_.empty();
    --status_.unanswered;
    timer_.restart(Wait::oldest_job);
  } else if (kind == Kind::client_hello) {
    deliveries_ = std::make_shared<DeliveryQueue>(waker_);
    client_ = router->add_client(id_, deliveries_);
  } else {
    const std::size_t window = message.body.size() == 0 ? 1 : read_big_endian(message.body.view());
    if (window == 0) return Goodbye{Code::bad_frame, "a worker's window must be 1 or more"};
    deliveries_ = std::make_shared<DeliveryQueue>(waker_);
    worker_ = router->add_worker(id_, deliveries_, window);
  }
  return std::nullopt;
}

// The Inbox stays as it is, since a receive into its body may be in flight.
void PeerSession::stop_reading() {
  if (input_ != Input::reading && input_ != Input::paused) return;
  input_ = inbox_.mid_frame() ? Input::discarding : Input::unwanted;
}

// Fills the Outbox, and returns the goodbye if one is due.
std::optional<Goodbye> PeerSession::serve(TimePoint now) {
  if (!must_call_router()) {
    collect_deliveries();
  } else if (auto goodbye = collect_from_router()) {
    return goodbye;
  }
  if (auto goodbye = collect_from_topics()) return goodbye;
  if (outbox_.empty()) {
    if (input_ == Input::ended && status_.unanswered == 0) {
      close();
      return std::nullopt;
    }
    if (phase_ == Phase::finishing && status_.with_workers == 0) return shutting_down();
  }
  const Wait expired = expired_wait(now);
  if (expired == Wait::none) return std::nullopt;
  return goodbye_after(expired);
}

// Replies that have left make room for others, so the Router must hear of them at once. That jobs
// have left can wait for the worker's next answer, unless it has answered them already.
bool PeerSession::must_call_router() const {
  if (!client_ && !worker_) return false;
  if (input_ != Input::reading || phase_ != Phase::serving) return true;
  return outbox_.sent_count() > 0 && (client_ || answered_early_);
}

void PeerSession::collect_deliveries() {
  if (!client_ && !worker_) return;
  Queue<Message> messages = deliveries_->take();
  if (worker_) status_.unanswered += messages.size();
  outbox_.add(std::move(messages));
}

// First reports what has been sent, which may make room for a paused client to go on.
std::optional<Goodbye> PeerSession::collect_from_router() {
  RouterLock router(hub_);
  if (worker_) {
    router->sent(*worker_, outbox_.take_sent_count());
    if (outbox_.empty()) answered_early_ = false;
  } else {
    router->sent(*client_, outbox_.take_sent_count());
    if (input_ == Input::paused) {
      input_ = Input::reading;
      std::optional<Goodbye> goodbye = try_read_frames(router);
      inbox_.keep();
      if (goodbye) return goodbye;
      if (input_ == Input::reading && input_ended()) input_ = Input::ended;
    }
    if (input_ != Input::reading && input_ != Input::paused) router->withdraw(*client_);
  }
  router->admit_and_dispatch();
  Collected collected = worker_ ? router->collect(*worker_) : router->collect(*client_);
  router.unlock();

  outbox_.add(std::move(collected.messages));
  status_ = collected.status;
  return std::nullopt;
}

// One batch at a time: a slow subscriber's backlog belongs in the channels, where it is bounded.
std::optional<Goodbye> PeerSession::collect_from_topics() {
  if (!subscriber_) return std::nullopt;
  if (!outbox_.has_any_from_topics()) outbox_.add_from_topics(subscriber_->collect());
  hub_.note_memory();
  return subscriber_->eviction();
}

// Assumes that the peer is still sending, and discards its input, except at shutdown.
void PeerSession::say_goodbye(const Goodbye& goodbye) {
  unregister();
  phase_ = Phase::saying_goodbye;
  stop_reading();
  if (goodbye.code != Code::shutting_down) input_ = Input::discarding;
  outbox_.end_with(goodbye);
  hub_.log(id_, goodbye);
}

// Lingers for a peer that may be sending. For an idle one it waits only briefly for input: that
// peer may not look at its socket for hours, and to linger for it would delay every shutdown.
void PeerSession::end_after_goodbye(TimePoint now) {
  if (outbox_.empty() && input_ != Input::unwanted) return linger(hub_.settings().timeout);
  const Wait expired = expired_wait(now);
  if (expired == Wait::no_more_input) finish(hub_.settings().timeout);
  if (expired == Wait::peer_to_read_goodbye) close();
}

// Once this returns, no thread is running our Waker, and none will call it.
void PeerSession::unregister() {
  subscriber_.reset();
  if (deliveries_) deliveries_->close();
  RouterLock router(hub_);
  if (client_) router->remove(*client_);
  if (worker_) {
    router->blame(*worker_);
    router->remove(*worker_);
  }
  client_.reset();
  worker_.reset();
}

Wait PeerSession::input_wait() const {
  if (phase_ == Phase::saying_goodbye) return outbox_.empty() ? Wait::no_more_input : Wait::none;
  if (expected() == Expected::hello) return Wait::hello;
  return input_ == Input::reading && inbox_.mid_frame() ? Wait::rest_of_frame : Wait::none;
}

// A paused client must still read: often it is paused just because it does not, and it would hold
// its share for ever. But a worker need not read its later jobs while it runs the oldest.
Wait PeerSession::output_wait() const {
  if (outbox_.empty()) return Wait::none;
  if (phase_ == Phase::saying_goodbye) return Wait::peer_to_read_goodbye;
  return worker_ && status_.unanswered > 1 ? Wait::none : Wait::peer_to_read;
}

Wait PeerSession::work_wait() const {
  if (phase_ == Phase::saying_goodbye) return Wait::none;
  if (phase_ == Phase::finishing) return Wait::jobs_at_shutdown;
  if (expected() == Expected::reply) return Wait::oldest_job;
  return input_ == Input::ended ? Wait::last_replies : Wait::none;
}

Wait PeerSession::expired_wait(TimePoint now) {
  const Waits waits{input_wait(), output_wait(), work_wait()};
  return timer_.update(waits, hub_.settings(), now, input_waiting());
}

}  // namespace ladder::broker
