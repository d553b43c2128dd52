// An echo client and worker, and a publisher with its subscribers, on libnats.
//
// Left to itself the library reads on one thread, delivers on a second and writes on a third, after
// a pause to let messages gather; its "send as soon as possible" option saves the pause at the
// price of a write for each message. Driving it as an event loop has neither cost. One thread does
// everything, and writes just before it waits: a lone request leaves at once, and a burst together.

#include <fmt/format.h>
#include <nats/nats.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <deque>
#include <stdexcept>

#include "app/exit_status.hpp"
#include "app/stop_signal.hpp"
#include "mq/allocator.hpp"
#include "mq/commands.hpp"
#include "mq/fanout.hpp"
#include "net/address.hpp"
#include "net/error.hpp"

namespace ladder::mq {
namespace {

constexpr const char* subject = "echo";

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

void check_nats(natsStatus status, std::string_view what) {
  if (status == NATS_OK) return;
  throw std::runtime_error(fmt::format("{}: {}", what, natsStatus_GetText(status)));
}

std::string_view body_of(natsMsg* message) {
  return {natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))};
}

// A connection with one subscription.
class Connection {
 public:
  // With a `group`, each message goes to one of its members.
  Connection(const Endpoint& endpoint, const char* subscribed, const char* group) {
    connect(endpoint);
    natsSubscription* subscription = nullptr;
    check_nats(group == nullptr
                   ? natsConnection_SubscribeSync(&subscription, connection_.get(), subscribed)
                   : natsConnection_QueueSubscribeSync(&subscription, connection_.get(), subscribed,
                                                       group),
               "cannot subscribe");
    subscription_.reset(subscription);
    // Past its pending limits a subscription drops messages.
    check_nats(natsSubscription_SetPendingLimits(subscription, -1, -1), "cannot lift the limits");
  }

  // To close a live connection, the library waits half a second for an event loop on another
  // thread. So it is shown a dead one.
  ~Connection() {
    ::shutdown(socket_, SHUT_RDWR);
    natsConnection_ProcessReadEvent(connection_.get());
  }

  void publish(const char* to, const char* reply_to, std::string_view body) {
    const auto size = static_cast<int>(body.size());
    check_nats(
        reply_to == nullptr
            ? natsConnection_Publish(connection_.get(), to, body.data(), size)
            : natsConnection_PublishRequest(connection_.get(), to, reply_to, body.data(), size),
        "cannot publish");
  }

  // Writes all that has been published.
  void flush(TimePoint deadline) {
    while (writing_) {
      natsConnection_ProcessWriteEvent(connection_.get());
      pollfd writable{socket_, POLLOUT};
      if (writing_ && ::poll(&writable, 1, milliseconds_until(deadline)) == 0) {
        throw std::runtime_error("nats-server does not read");
      }
    }
  }

  // Returns null at `deadline`, or once `stop_fd` is readable.
  Owned<natsMsg> next(TimePoint deadline, int stop_fd = -1) {
    natsMsg* message = nullptr;
    while (queued() == 0) {
      if (!turn(deadline, stop_fd)) return {nullptr, natsMsg_Destroy};
    }
    const natsStatus status = natsSubscription_NextMsg(&message, subscription_.get(), 0);
    if (status == NATS_NO_RESPONDERS) throw std::runtime_error("no worker is connected");
    check_nats(status, "cannot receive");
    return {message, natsMsg_Destroy};
  }

  // Returns once the server has acted on all that was sent. The library's own flush would wait for
  // an event loop on another thread, so this sends a message round to a new subscription.
  void synchronise(TimePoint deadline) {
    const std::string inbox = new_inbox();
    natsSubscription* subscription = nullptr;
    check_nats(natsConnection_SubscribeSync(&subscription, connection_.get(), inbox.c_str()),
               "cannot subscribe");
    const Owned<natsSubscription> owner(subscription, natsSubscription_Destroy);
    publish(inbox.c_str(), nullptr, "");
    while (queued(subscription) == 0) {
      if (!turn(deadline, -1)) throw std::runtime_error("nats-server does not answer");
    }
  }

  static std::string new_inbox() {
    natsInbox* inbox = nullptr;
    check_nats(natsInbox_Create(&inbox), "cannot name an inbox");
    return Owned<natsInbox>(inbox, natsInbox_Destroy).get();
  }

 private:
  void connect(const Endpoint& endpoint) {
    natsOptions* options = nullptr;
    check_nats(natsOptions_Create(&options), "natsOptions_Create");
    const Owned<natsOptions> owner(options, natsOptions_Destroy);
    const std::string address = resolve(endpoint.host, endpoint.port).front().to_string();
    const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(endpoint.timeout);
    const auto ignore = [](auto...) { return NATS_OK; };
    for (const natsStatus status : {
             natsOptions_SetURL(options, ("nats://" + address).c_str()),
             natsOptions_SetTimeout(options, timeout.count()),
             natsOptions_SetAllowReconnect(options, false),
             // With an event loop this only tells the loop, and keeps the flusher thread asleep.
             natsOptions_SetSendAsap(options, true),
             // The size of one read; the default is 32 KiB.
             natsOptions_SetIOBufSize(options, 1 << 20),
             natsOptions_SetEventLoop(options, this, attach, ignore, want_to_write, ignore),
         }) {
      check_nats(status, "cannot set an option");
    }
    natsConnection* connection = nullptr;
    check_nats(natsConnection_Connect(&connection, options),
               "cannot connect to nats-server at " + address);
    connection_.reset(connection);
  }

  static natsStatus attach(void** user_data, void* self, natsConnection* /*unused*/, natsSock fd) {
    *user_data = self;
    static_cast<Connection*>(self)->socket_ = fd;
    return NATS_OK;
  }

  static natsStatus want_to_write(void* self, bool wanted) {
    static_cast<Connection*>(self)->writing_ = wanted;
    return NATS_OK;
  }

  std::uint64_t queued() { return queued(subscription_.get()); }

  static std::uint64_t queued(natsSubscription* subscription) {
    std::uint64_t count = 0;
    check_nats(natsSubscription_QueuedMsgs(subscription, &count), "the connection has ended");
    return count;
  }

  bool turn(TimePoint deadline, int stop_fd) {
    if (writing_) natsConnection_ProcessWriteEvent(connection_.get());
    const short events = writing_ ? POLLIN | POLLOUT : POLLIN;
    std::array<pollfd, 2> watched{{{socket_, events}, {stop_fd, POLLIN}}};
    const auto ready =
        TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), milliseconds_until(deadline)));
    if (check(static_cast<int>(ready), "poll") == 0 || watched[1].revents != 0) return false;
    if ((watched[0].revents & ~POLLOUT) != 0) natsConnection_ProcessReadEvent(connection_.get());
    return true;
  }

  int socket_ = -1;
  std::atomic<bool> writing_ = false;  // the library's timer thread sends pings
  Owned<natsConnection> connection_{nullptr, natsConnection_Destroy};
  Owned<natsSubscription> subscription_{nullptr, natsSubscription_Destroy};
};

// All replies come to one subject. natsConnection_Request() makes a new one for each, which misses
// the server's cache of matches, and allows a thread only one request at a time.
class NatsLink : public Link {
 public:
  explicit NatsLink(const Endpoint& endpoint)
      : timeout_(endpoint.timeout), connection_(endpoint, inbox_.c_str(), nullptr) {}

  void send(std::string_view body) override { connection_.publish(subject, inbox_.c_str(), body); }

  void receive(const Sink& sink) override {
    const Owned<natsMsg> reply = connection_.next(Clock::now() + timeout_);
    if (!reply) throw std::runtime_error(no_reply_text);
    sink({body_of(reply.get())});
  }

 private:
  Duration timeout_;
  std::string inbox_ = Connection::new_inbox();
  Connection connection_;
};

class NatsAudience : public Audience {
 public:
  NatsAudience(const Endpoint& endpoint, std::size_t subscribers)
      : timeout_(endpoint.timeout), publisher_(endpoint, Connection::new_inbox().c_str(), nullptr) {
    while (subscribers_.size() < subscribers) {
      subscribers_.emplace_back(endpoint, fanout_topic, nullptr)
          .synchronise(Clock::now() + timeout_);
    }
  }

  void publish(std::string_view body) override { publisher_.publish(fanout_topic, nullptr, body); }

  void flush() override {
    deadline_ = Clock::now() + timeout_;
    publisher_.flush(deadline_);
  }

  std::string_view receive(std::size_t subscriber) override {
    event_ = subscribers_[subscriber].next(deadline_);
    if (!event_) throw std::runtime_error(no_event_text);
    return body_of(event_.get());
  }

 private:
  Duration timeout_;
  TimePoint deadline_;
  Connection publisher_;
  std::deque<Connection> subscribers_;
  Owned<natsMsg> event_{nullptr, natsMsg_Destroy};
};

void run_worker(const Endpoint& endpoint) {
  const int stop_fd = stop_signal_fd();
  Connection connection(endpoint, subject, "workers");
  connection.synchronise(Clock::now() + endpoint.timeout);
  print("ready\n");
  while (const Owned<natsMsg> job = connection.next(never, stop_fd)) {
    const char* reply_to = natsMsg_GetReply(job.get());
    if (reply_to != nullptr) connection.publish(reply_to, nullptr, body_of(job.get()));
  }
}

void run(int argc, char** argv) {
  CommandLine program("peer-nats", "The echo and fan-out benchmarks on NATS.");
  EchoCommands echo(program, 4222);
  FanoutCommand fanout(program, echo.endpoint);
  if (!program.parse(argc, argv)) return;
  echo.say_if_window_is_given();

  check_nats(nats_Open(-1), "nats_Open");
  if (echo.worker.given()) return run_worker(echo.endpoint);
  if (fanout.command.given()) {
    return fanout.run(std::make_unique<NatsAudience>(echo.endpoint, fanout.subscribers));
  }
  echo.run_bench([&] { return std::make_unique<NatsLink>(echo.endpoint); });
}

}  // namespace
}  // namespace ladder::mq

int main(int argc, char** argv) {
  ladder::mq::keep_freed_memory();
  return ladder::exit_status_of([&] { ladder::mq::run(argc, argv); });
}
