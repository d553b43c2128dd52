#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "client/core/connecting.hpp"
#include "client/core/frame_reader.hpp"
#include "client/core/output_queue.hpp"
#include "uring/handler.hpp"

namespace ladder::client {

/// Owns a Timer or a RingConnection, and hears from the Ring when either has a completion.
class CompletionListener {
 public:
  virtual ~CompletionListener() = default;
  /// Does whatever the completion has made possible. It may destroy its caller.
  virtual void advance() = 0;
};

/// Calls its CompletionListener at a given time, unless it is destroyed first.
class Timer : uring::Handler {
 public:
  Timer(uring::Ring& ring, CompletionListener& listener, TimePoint time)
      : Handler(ring), listener_(listener) {
    submit_timeout(time, 0);
  }

  bool expired() const { return in_flight() == 0; }

 private:
  void on_completion(uring::Completion& /*completion*/) override { listener_.advance(); }

  CompletionListener& listener_;
};

/// Moves bytes between the broker and a FrameReader and OutputQueue, by requests on a Ring. It
/// calls its CompletionListener after each completion. To destroy it ends the connection.
class RingConnection : uring::Handler {
 public:
  /// Starts to connect, with `hello` in the queue. `options` and `addresses` must outlive it.
  RingConnection(uring::Ring& ring, CompletionListener& listener, const Options& options,
                 const std::vector<Address>& addresses, const broker::FrameStart& hello);

  bool connected() const { return connected_; }
  /// Throws Error if connecting failed or the connection has ended.
  void check_alive() const;

  /// Each does nothing before the connection is made, or if it is already under way.
  void send();
  void receive();
  /// Has the CompletionListener called by the next Ring::run_once(), or once more can be sent.
  void call_back_to_send();

  /// From now on, sending lasts until the kernel has transmitted the bytes. It must be connected.
  void wait_for_empty_send_buffer();
  bool all_sent() const { return buffers_->queue.empty() && in_flight(send_tag) == 0; }

  /// While it is true the kernel may be writing into the reader, which must be left alone.
  bool receiving() const { return in_flight(receive_tag) > 0; }
  FrameReader& reader() { return buffers_->reader; }
  OutputQueue& queue() { return buffers_->queue; }
  int socket() const { return socket_.get(); }

 private:
  enum : uring::Tag { connect_tag, timeout_tag, cancel_tag, send_tag, receive_tag };

  // The kernel may still be using these after the connection has been destroyed.
  struct Buffers {
    explicit Buffers(const Options& options)
        : stream(start_tls(options)),
          reader(options.max_message, stream.get()),
          queue(stream.get()) {}
    std::unique_ptr<tls::Stream> stream;  // null without TLS
    FrameReader reader;
    OutputQueue queue;
  };

  void on_completion(uring::Completion& completion) override;
  void connect_to_next(int last_error);
  void on_connect(int result);
  void continue_handshake();
  void start_send();
  void start_receive();
  void on_send(int result);
  void on_receive(int result);

  CompletionListener& listener_;
  const Options& options_;
  std::span<const Address> untried_;
  std::shared_ptr<Buffers> buffers_;
  Fd socket_;
  bool in_handshake_ = false;
  bool connected_ = false;
  bool waits_for_empty_send_buffer_ = false;
  std::optional<Error> failure_;
};

}  // namespace ladder::client
