#include "client/topics.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <atomic>
#include <deque>

#include "client/core/connecting.hpp"
#include "client/core/connection.hpp"
#include "net/error.hpp"

namespace ladder::client {
namespace {

using broker::FrameStart;
using broker::Kind;

constexpr std::size_t publish_batch_bytes = 64 * 1024;

Options for_topics(Options options) {
  options.max_message = broker::max_event_payload_bytes;
  return checked(std::move(options));
}

Error out_of_place() {
  return {Code::bad_frame, "the broker sent a frame that is out of place"};
}

Error no_answer() {
  return {Code::no_reply, "the broker did not answer in time"};
}

// A client's connection, which remembers how it failed.
class TopicConnection {
 public:
  TopicConnection(Options options, int stop_fd)
      : options_(for_topics(std::move(options))),
        connection_(std::make_unique<Connection>(options_, FrameStart::client_hello(), stop_fd)) {}

  template <typename Action>
  auto use(const Action& action) {
    if (failure_) throw *failure_;
    try {
      return action(*connection_);
    } catch (const Error& error) {
      failure_ = error;
      throw;
    }
  }

  // Only for a connection whose end loses nothing: no subscription, and no event unconfirmed.
  void reconnect_if_ended() {
    use([&](Connection& old) {
      if (!has_ended(old.socket(), old.reader)) return;
      connection_ = std::make_unique<Connection>(options_, FrameStart::client_hello());
    });
  }

  // Sends a subscribe or an unsubscribe, and waits for it to come back.
  void ask(Kind kind, std::string_view topic,
           const std::function<void(const Frame&)>& on_other_frame) {
    use([&](Connection& connection) {
      connection.queue.add(FrameStart({kind, topic.size()}).bytes());
      connection.queue.add(topic);
      for (const TimePoint limit = deadline();;) {
        const Frame* frame = connection.reader.next();
        if (frame != nullptr && frame->kind == kind && frame->body == topic) return;
        if (frame != nullptr) {
          on_other_frame(*frame);
        } else if (Clock::now() >= limit || !connection.exchange(limit)) {
          throw no_answer();
        }
      }
    });
  }

  TimePoint deadline() const { return Clock::now() + options_.timeout; }

 private:
  Options options_;
  std::unique_ptr<Connection> connection_;
  std::optional<Error> failure_;
};

void decode(const Frame& frame, Event& event) {
  const std::optional<broker::TopicPayload> parts = broker::split_topic(frame.body);
  const bool lagged = frame.kind == Kind::lagged;
  if (!parts || (lagged ? parts->rest.size() != broker::count_bytes : frame.kind != Kind::event)) {
    throw out_of_place();
  }
  event.topic = parts->topic;
  event.body = lagged ? std::string_view() : parts->rest;
  event.missed = lagged ? broker::read_big_endian(parts->rest) : 0;
}

}  // namespace

void check_event(std::string_view topic, std::string_view body) {
  if (topic.empty() || topic.size() > broker::max_topic_name_bytes) {
    throw std::invalid_argument(fmt::format("a topic has 1 to 255 bytes, not {}", topic.size()));
  }
  if (body.size() > broker::max_event_bytes) {
    throw std::invalid_argument("an event's body has at most 64 KiB");
  }
}

struct Publisher::State : TopicConnection {
  explicit State(Options options) : TopicConnection(std::move(options), -1) {}

  bool unconfirmed = false;
};

Publisher::Publisher(Options options) : state_(std::make_unique<State>(std::move(options))) {}

Publisher::~Publisher() {
  try {
    if (state_->unconfirmed) confirm();
  } catch (const std::exception&) {  // Whoever needs to know has called confirm().
  }
}

void Publisher::publish(std::string_view topic, std::string_view body) {
  check_event(topic, body);
  if (!state_->unconfirmed) state_->reconnect_if_ended();
  const std::size_t held = state_->use([&](Connection& connection) {
    connection.queue.add(FrameStart::event(topic.size(), body.size()).bytes());
    connection.queue.add(topic);
    connection.queue.add(body);
    return connection.queue.size();
  });
  state_->unconfirmed = true;
  if (held >= publish_batch_bytes) flush();
}

// A Publisher has asked for nothing, so the only frame that may come is a goodbye. Not all input is
// a frame: TLS has records of its own.
void Publisher::flush() {
  if (!state_->unconfirmed) state_->reconnect_if_ended();
  state_->use([&](Connection& connection) {
    const TimePoint deadline = state_->deadline();
    do {
      const short ready = wait_for(connection.socket(), POLLIN | POLLOUT, -1, deadline);
      if (ready == 0) throw no_answer();
      if (ready != POLLOUT) receive_waiting(connection.socket(), connection.reader);
      if (connection.reader.has_frame()) throw out_of_place();
      connection.flush();
    } while (!connection.queue.empty());
  });
}

// The broker takes a client's frames in order, and sends back even an unsubscribe that ends
// nothing.
void Publisher::confirm() {
  if (!state_->unconfirmed) state_->reconnect_if_ended();
  state_->ask(Kind::unsubscribe, "?", [](const Frame&) { throw out_of_place(); });
  state_->unconfirmed = false;
}

struct Subscriber::State {
  explicit State(Options options) : connection(std::move(options), stop_fd.get()) {}

  void ask(Kind kind, std::string_view topic) {
    check_event(topic);
    connection.ask(kind, topic, [&](const Frame& frame) { decode(frame, early.emplace_back()); });
  }

  Fd stop_fd{check(::eventfd(0, EFD_CLOEXEC), "eventfd")};
  std::atomic<bool> stopped = false;
  TopicConnection connection;
  std::deque<Event> early;  // came while it waited for a confirmation
  Event event;
};

Subscriber::Subscriber(Options options) : state_(std::make_unique<State>(std::move(options))) {}
Subscriber::~Subscriber() = default;

void Subscriber::subscribe(std::string_view topic) {
  state_->ask(Kind::subscribe, topic);
}

void Subscriber::unsubscribe(std::string_view topic) {
  state_->ask(Kind::unsubscribe, topic);
}

Event* Subscriber::receive(std::chrono::nanoseconds timeout) {
  State& state = *state_;
  if (state.stopped) return nullptr;
  if (!state.early.empty()) {
    state.event = std::move(state.early.front());
    state.early.pop_front();
    return &state.event;
  }
  return state.connection.use([&](Connection& connection) -> Event* {
    const Frame* frame = connection.reader.next();
    if (frame == nullptr) {
      const TimePoint now = Clock::now();
      const TimePoint deadline = timeout < never - now ? now + timeout : never;
      while (frame == nullptr && connection.exchange(deadline)) frame = connection.reader.next();
    }
    if (frame == nullptr) return nullptr;
    decode(*frame, state.event);
    return &state.event;
  });
}

void Subscriber::stop() {
  state_->stopped = true;
  ::eventfd_write(state_->stop_fd.get(), 1);
}

}  // namespace ladder::client
