// An echo client and worker on rabbitmq-c, set up to promise no more than our own broker does:
// transient messages, a queue in memory, and neither acknowledgements nor confirms.

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp.h>
#include <amqp_tcp_socket.h>
#endif

#include <atomic>
#include <stdexcept>
#include <utility>

#include "app/exit_status.hpp"
#include "mq/allocator.hpp"
#include "mq/commands.hpp"
#include "net/socket.hpp"

namespace ladder::mq {
namespace {

constexpr std::string_view job_queue = "echo";
// Direct reply-to: replies go from the worker's channel to the client's, through no queue.
constexpr std::string_view reply_queue = "amq.rabbitmq.reply-to";
// So that 1 MiB fits one frame. The server's own frame_max, 128 KiB by default, must allow it too.
constexpr int frame_max = 2 << 20;
constexpr amqp_channel_t channel = 1;

amqp_bytes_t to_bytes(std::string_view text) {
  return {text.size(), const_cast<char*>(text.data())};
}

std::string_view to_view(amqp_bytes_t bytes) {
  return {static_cast<const char*>(bytes.bytes), bytes.len};
}

timeval to_timeval(Duration time) {
  const auto us = std::chrono::ceil<std::chrono::microseconds>(time).count();
  return {us / std::micro::den, us % std::micro::den};
}

void check_amqp(int status, std::string_view what) {
  if (status < 0) throw std::runtime_error(fmt::format("{}: {}", what, amqp_error_string2(status)));
}

void check_amqp(const amqp_rpc_reply_t& reply, std::string_view what) {
  if (reply.reply_type == AMQP_RESPONSE_NORMAL) return;
  check_amqp(reply.library_error, what);
  std::string_view why = "the server refused";
  if (reply.reply.id == AMQP_CONNECTION_CLOSE_METHOD) {
    why = to_view(static_cast<amqp_connection_close_t*>(reply.reply.decoded)->reply_text);
  } else if (reply.reply.id == AMQP_CHANNEL_CLOSE_METHOD) {
    why = to_view(static_cast<amqp_channel_close_t*>(reply.reply.decoded)->reply_text);
  }
  throw std::runtime_error(fmt::format("{}: {}", what, why));
}

// A connection with one channel, which consumes one queue.
class Connection {
 public:
  Connection(const Endpoint& endpoint, std::string_view queue) {
    amqp_socket_t* socket = state_ ? amqp_tcp_socket_new(state()) : nullptr;
    if (socket == nullptr) throw std::bad_alloc();
    timeval timeout = to_timeval(endpoint.timeout);
    check_amqp(
        amqp_socket_open_noblock(socket, endpoint.host.c_str(), static_cast<int>(endpoint.port),
                                 &timeout),
        fmt::format("cannot connect to RabbitMQ at {} port {}", endpoint.host, endpoint.port));
    check_amqp(amqp_set_handshake_timeout(state(), &timeout), "cannot set a timeout");
    check_amqp(amqp_set_rpc_timeout(state(), &timeout), "cannot set a timeout");
    check_amqp(amqp_login(state(), "/", 0, frame_max, /*heartbeat=*/0, AMQP_SASL_METHOD_PLAIN,
                          "guest", "guest"),
               "cannot log in as guest");
    amqp_channel_open(state(), channel);
    check_amqp(amqp_get_rpc_reply(state()), "cannot open a channel");
    consume(queue);
  }

  ~Connection() {
    amqp_destroy_envelope(&envelope_);
    amqp_connection_close(state(), AMQP_REPLY_SUCCESS);
  }

  // Through the default exchange, which needs no routing table. A message is transient by default.
  void publish(std::string_view queue, std::string_view reply_to, std::string_view body) {
    // The library writes each message as it gets it. From the second on, let the kernel join them.
    if (++published_ == 2) cork(true);
    amqp_basic_properties_t properties{};
    properties._flags = reply_to.empty() ? 0 : AMQP_BASIC_REPLY_TO_FLAG;
    properties.reply_to = to_bytes(reply_to);
    check_amqp(amqp_basic_publish(state(), channel, amqp_empty_bytes, to_bytes(queue),
                                  /*mandatory=*/0, /*immediate=*/0, &properties, to_bytes(body)),
               "cannot publish");
  }

  // The message lasts until the next call. Null means that none came in time.
  const amqp_message_t* next(Duration patience) {
    if (amqp_data_in_buffer(state()) == 0 && amqp_frames_enqueued(state()) == 0) {
      if (std::exchange(published_, 0) >= 2) cork(false);
    }
    amqp_destroy_envelope(&envelope_);
    envelope_ = {};
    amqp_maybe_release_buffers(state());

    amqp_envelope_t envelope;
    timeval timeout = to_timeval(patience);
    const amqp_rpc_reply_t reply = amqp_consume_message(state(), &envelope, &timeout, 0);
    if (reply.library_error == AMQP_STATUS_TIMEOUT) return nullptr;
    check_amqp(reply, "cannot receive");
    envelope_ = envelope;
    return &envelope_.message;
  }

 private:
  amqp_connection_state_t state() const { return state_.get(); }

  void consume(std::string_view queue) {
    if (queue != reply_queue) {
      amqp_queue_declare(state(), channel, to_bytes(queue), /*passive=*/0, /*durable=*/0,
                         /*exclusive=*/0, /*auto_delete=*/1, amqp_empty_table);
      check_amqp(amqp_get_rpc_reply(state()), "cannot declare the queue");
    }
    // Without acknowledgements there is no prefetch limit either, so --window has no part to play.
    amqp_basic_consume(state(), channel, to_bytes(queue), amqp_empty_bytes, /*no_local=*/0,
                       /*no_ack=*/1, /*exclusive=*/0, amqp_empty_table);
    check_amqp(amqp_get_rpc_reply(state()), "cannot consume");
  }

  void cork(bool on) { set_option(amqp_get_sockfd(state()), IPPROTO_TCP, TCP_CORK, on ? 1 : 0); }

  std::unique_ptr<amqp_connection_state_t_, int (*)(amqp_connection_state_t)> state_{
      amqp_new_connection(), amqp_destroy_connection};
  amqp_envelope_t envelope_{};
  std::size_t published_ = 0;  // since the last wait
};

class RabbitmqLink : public Link {
 public:
  explicit RabbitmqLink(const Endpoint& endpoint)
      : timeout_(endpoint.timeout), connection_(endpoint, reply_queue) {}

  void send(std::string_view body) override { connection_.publish(job_queue, reply_queue, body); }

  void receive(const Sink& sink) override {
    const amqp_message_t* reply = connection_.next(timeout_);
    if (reply == nullptr) throw std::runtime_error(no_reply_text);
    sink({to_view(reply->body)});
  }

 private:
  Duration timeout_;
  Connection connection_;
};

void run_worker(const Endpoint& endpoint) {
  std::atomic<bool> stopping = false;
  const OnStop on_stop([&] { stopping = true; });
  Connection connection(endpoint, job_queue);
  print("ready\n");
  while (!stopping) {
    const amqp_message_t* job = connection.next(std::chrono::milliseconds(200));
    if (job == nullptr || (job->properties._flags & AMQP_BASIC_REPLY_TO_FLAG) == 0) continue;
    connection.publish(to_view(job->properties.reply_to), "", to_view(job->body));
  }
}

void run(int argc, char** argv) {
  CommandLine program("peer-rabbitmq", "The echo benchmark on RabbitMQ.");
  EchoCommands echo(program, AMQP_PROTOCOL_PORT);
  if (!program.parse(argc, argv)) return;
  echo.say_if_window_is_given();

  if (echo.worker.given()) return run_worker(echo.endpoint);
  echo.run_bench([&] { return std::make_unique<RabbitmqLink>(echo.endpoint); });
}

}  // namespace
}  // namespace ladder::mq

int main(int argc, char** argv) {
  ladder::mq::keep_freed_memory();
  return ladder::exit_status_of([&] { ladder::mq::run(argc, argv); });
}
