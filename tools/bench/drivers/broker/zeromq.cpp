// An echo client, worker and broker on libzmq.
//
// Clients and workers are DEALER sockets: REQ and REP allow one request at a time, and add an empty
// frame to each. The broker is zmq_proxy() between a ROUTER and a DEALER, on two ports in a row.
// With --topics it stands between an XPUB for subscribers and an XSUB for publishers.

#include <fmt/format.h>
#include <unistd.h>
#include <zmq.h>

#include <cerrno>
#include <stdexcept>
#include <vector>

#include "app/exit_status.hpp"
#include "mq/allocator.hpp"
#include "mq/commands.hpp"
#include "mq/fanout.hpp"
#include "net/address.hpp"

namespace ladder::mq {
namespace {

// From the clients' port to the workers'. Linux gives odd ports to bind() and even ones to
// connect(), so after many connections the very next port is nearly always taken.
constexpr std::size_t worker_offset = 2;

using Context = std::unique_ptr<void, int (*)(void*)>;
using Socket = std::unique_ptr<void, int (*)(void*)>;

void check_zmq(int result, std::string_view what) {
  if (result < 0) throw std::runtime_error(fmt::format("{}: {}", what, zmq_strerror(errno)));
}

// After a stop signal, a call that was waiting fails with one of these.
void check_zmq_or_stopped(int result, std::string_view what) {
  if (errno != ETERM && errno != EINTR) check_zmq(result, what);
}

class Message {
 public:
  Message() { zmq_msg_init(&message_); }
  ~Message() { zmq_msg_close(&message_); }
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  zmq_msg_t* get() { return &message_; }
  std::string_view bytes() {
    return {static_cast<char*>(zmq_msg_data(get())), zmq_msg_size(get())};
  }

 private:
  zmq_msg_t message_;
};

void set(const Socket& socket, int option, int value) {
  check_zmq(zmq_setsockopt(socket.get(), option, &value, sizeof value), "zmq_setsockopt");
}

Socket open_socket(const Context& context, int type, const Address& address) {
  Socket socket(zmq_socket(context.get(), type), zmq_close);
  check_zmq(socket ? 0 : -1, "zmq_socket");
  // At its high-water mark a ROUTER drops messages and a DEALER blocks. The benchmark bounds what
  // is in flight, so the marks can go.
  set(socket, ZMQ_SNDHWM, 0);
  set(socket, ZMQ_RCVHWM, 0);
  set(socket, ZMQ_LINGER, 0);
  set(socket, ZMQ_IPV6, address.family() == AF_INET6 ? 1 : 0);
  return socket;
}

Address address_of(const std::string& host, std::size_t port) {
  return resolve(host, static_cast<std::uint16_t>(port)).front();
}

std::string url(const Address& address) {
  return "tcp://" + address.to_string();
}

int timeout_ms(const Endpoint& endpoint) {
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(endpoint.timeout).count());
}

Socket connect_dealer(const Context& context, const Endpoint& endpoint, std::size_t port) {
  const Address address = address_of(endpoint.host, port);
  Socket socket = open_socket(context, ZMQ_DEALER, address);
  // libzmq connects in the background. With this option the socket is writable once it has.
  set(socket, ZMQ_IMMEDIATE, 1);
  check_zmq(zmq_connect(socket.get(), url(address).c_str()), "zmq_connect");
  zmq_pollitem_t writable{.socket = socket.get(), .events = ZMQ_POLLOUT};
  if (zmq_poll(&writable, 1, timeout_ms(endpoint)) <= 0) {
    throw std::runtime_error(
        fmt::format("cannot connect to {}; is `peer-zeromq broker` running?", address.to_string()));
  }
  return socket;
}

class ZeromqLink : public Link {
 public:
  ZeromqLink(const Context& context, const Endpoint& endpoint)
      : socket_(connect_dealer(context, endpoint, endpoint.port)) {
    set(socket_, ZMQ_RCVTIMEO, timeout_ms(endpoint));
    set(socket_, ZMQ_SNDTIMEO, timeout_ms(endpoint));
  }

  // The body is lent, not copied. The I/O thread joins small messages into one write by itself.
  void send(std::string_view body) override {
    check_zmq(zmq_send_const(socket_.get(), body.data(), body.size(), 0), "cannot send");
  }

  void receive(const Sink& sink) override {
    const int result = zmq_msg_recv(reply_.get(), socket_.get(), 0);
    if (result < 0 && errno == EAGAIN) throw std::runtime_error(no_reply_text);
    check_zmq(result, "cannot receive");
    sink({reply_.bytes()});
  }

 private:
  Socket socket_;
  Message reply_;
};

// A topic is a prefix of the message. The broker has only this one, so the empty prefix serves, and
// an event is its body alone.
class ZeromqAudience : public Audience {
 public:
  ZeromqAudience(const Context& context, const Endpoint& endpoint, std::size_t subscribers)
      : publisher_(connect(context, ZMQ_XPUB, endpoint, endpoint.port + worker_offset)) {
    // Nothing confirms a subscription, but an XPUB hears of each new prefix. So every subscriber
    // follows the real one with one of its own.
    while (subscribers_.size() < subscribers) {
      const Socket& socket =
          subscribers_.emplace_back(connect(context, ZMQ_SUB, endpoint, endpoint.port));
      const std::string own = fmt::format("{}/{}.", ::getpid(), subscribers_.size());
      check_zmq(zmq_setsockopt(socket.get(), ZMQ_SUBSCRIBE, "", 0), "cannot subscribe");
      check_zmq(zmq_setsockopt(socket.get(), ZMQ_SUBSCRIBE, own.data(), own.size()),
                "cannot subscribe");
      while (next(publisher_, "no subscription came; is `peer-zeromq broker --topics` running?") !=
             '\1' + own) {
      }
    }
  }

  void publish(std::string_view body) override {
    check_zmq(zmq_send_const(publisher_.get(), body.data(), body.size(), 0), "cannot publish");
  }
  void flush() override {}  // The I/O thread writes without being asked.
  std::string_view receive(std::size_t subscriber) override {
    return next(subscribers_[subscriber], no_event_text);
  }

 private:
  static Socket connect(const Context& context, int type, const Endpoint& endpoint,
                        std::size_t port) {
    const Address address = address_of(endpoint.host, port);
    Socket socket = open_socket(context, type, address);
    set(socket, ZMQ_RCVTIMEO, timeout_ms(endpoint));
    check_zmq(zmq_connect(socket.get(), url(address).c_str()), "zmq_connect");
    return socket;
  }

  std::string_view next(const Socket& socket, const char* timeout_text) {
    const int result = zmq_msg_recv(message_.get(), socket.get(), 0);
    if (result < 0 && errno == EAGAIN) throw std::runtime_error(timeout_text);
    check_zmq(result, "cannot receive");
    return message_.bytes();
  }

  Socket publisher_;
  std::vector<Socket> subscribers_;
  Message message_;
};

// Each frame, the client's address and then the body, goes back in the buffer that it came in.
void run_worker(const Context& context, const Endpoint& endpoint) {
  const Socket socket = connect_dealer(context, endpoint, endpoint.port + worker_offset);
  const OnStop on_stop([&] { zmq_ctx_shutdown(context.get()); });
  print("ready\n");
  Message frame;
  while (zmq_msg_recv(frame.get(), socket.get(), 0) >= 0) {
    const int flags = zmq_msg_more(frame.get()) != 0 ? ZMQ_SNDMORE : 0;
    if (zmq_msg_send(frame.get(), socket.get(), flags) < 0) break;
  }
  check_zmq_or_stopped(-1, "cannot echo");
}

std::size_t bound_port(const Socket& socket) {
  std::string text(256, '\0');
  std::size_t size = text.size();
  check_zmq(zmq_getsockopt(socket.get(), ZMQ_LAST_ENDPOINT, text.data(), &size), "zmq_getsockopt");
  return std::stoul(text.substr(text.rfind(':') + 1));
}

void run_broker(const Context& context, const Endpoint& endpoint, bool topics) {
  const Address wanted = address_of(endpoint.host, endpoint.port);
  // The kernel chooses only the first port, and the second may be taken.
  for (int tries = endpoint.port == 0 ? 20 : 1; tries > 0; --tries) {
    const Socket clients = open_socket(context, topics ? ZMQ_XPUB : ZMQ_ROUTER, wanted);
    const Socket workers = open_socket(context, topics ? ZMQ_XSUB : ZMQ_DEALER, wanted);
    check_zmq(zmq_bind(clients.get(), url(wanted).c_str()), "cannot listen on " + url(wanted));
    const std::size_t port = bound_port(clients);
    if (port + worker_offset > UINT16_MAX) continue;
    if (zmq_bind(workers.get(), url(address_of(endpoint.host, port + worker_offset)).c_str()) < 0)
      continue;

    const OnStop on_stop([&] { zmq_ctx_shutdown(context.get()); });
    print(fmt::format("listening on {}\n", address_of(endpoint.host, port).to_string()));
    return check_zmq_or_stopped(zmq_proxy(clients.get(), workers.get(), nullptr), "zmq_proxy");
  }
  throw std::runtime_error("workers need --port plus 2, which is taken; choose another");
}

void run(int argc, char** argv) {
  CommandLine program("peer-zeromq", "The echo and fan-out benchmarks on ZeroMQ.");
  EchoCommands echo(program, 5555);
  CommandLine broker = program.command("broker", "Pass messages between clients and workers");
  broker.text("--host", "ADDR", echo.endpoint.host, "The address to listen on");
  broker.number("--port", echo.endpoint.port, 0, UINT16_MAX - worker_offset,
                "The clients' port, 0 for any; workers use it plus 2");
  bool topics = false;
  broker.flag("--topics", topics, "Pass events from publishers to subscribers instead");
  FanoutCommand fanout(program, echo.endpoint);
  if (!program.parse(argc, argv)) return;
  echo.say_if_window_is_given();

  // One I/O thread, the default, is the fastest for a few connections.
  const Context context(zmq_ctx_new(), [](void* self) {
    return static_cast<int>(TEMP_FAILURE_RETRY(zmq_ctx_term(self)));
  });
  check_zmq(context ? 0 : -1, "zmq_ctx_new");
  if (broker.given()) return run_broker(context, echo.endpoint, topics);
  if (echo.worker.given()) return run_worker(context, echo.endpoint);
  if (fanout.command.given()) {
    return fanout.run(std::make_unique<ZeromqAudience>(context, echo.endpoint, fanout.subscribers));
  }
  echo.run_bench([&] { return std::make_unique<ZeromqLink>(context, echo.endpoint); });
}

}  // namespace
}  // namespace ladder::mq

int main(int argc, char** argv) {
  ladder::mq::keep_freed_memory();
  return ladder::exit_status_of([&] { ladder::mq::run(argc, argv); });
}
