#include "client/core/ring_connection.hpp"

#include <poll.h>

#include <cerrno>

#include "client/core/connecting.hpp"
#include "net/socket.hpp"

namespace ladder::client {

using uring::Operation;

RingConnection::RingConnection(uring::Ring& ring, CompletionListener& listener,
                               const Options& options, const std::vector<Address>& addresses,
                               const broker::FrameStart& hello)
    : Handler(ring),
      listener_(listener),
      options_(options),
      untried_(addresses),
      buffers_(std::make_shared<Buffers>(options)) {
  queue().add(hello.bytes());
  connect_to_next(0);
  // The CompletionListener hears even of an immediate failure from the Ring.
  submit_timeout(failure_ ? Clock::now() : Clock::now() + options.connect_timeout, timeout_tag);
}

void RingConnection::check_alive() const {
  if (failure_) throw *failure_;
}

void RingConnection::send() {
  if (connected_) start_send();
}

void RingConnection::receive() {
  if (connected_) start_receive();
}

void RingConnection::start_send() {
  if (queue().empty() || in_flight(send_tag) > 0) return;
  submit_send(socket(), uring::Loan(buffers_, queue().output().pieces()), send_tag);
}

void RingConnection::start_receive() {
  if (receiving()) return;
  submit_receive(socket(), uring::Loan(buffers_, reader().space()), receive_tag);
}

void RingConnection::call_back_to_send() {
  if (connected_ && in_flight(send_tag) == 0) submit_poll(socket(), POLLOUT, send_tag);
}

void RingConnection::wait_for_empty_send_buffer() {
  poll_for_empty_send_buffer(socket());
  waits_for_empty_send_buffer_ = true;
}

void RingConnection::on_completion(uring::Completion& completion) {
  const int result = completion.result;
  if (completion.operation == Operation::connect) on_connect(result);
  if (completion.operation == Operation::send) on_send(result);
  if (completion.operation == Operation::receive) on_receive(result);
  if (completion.operation == Operation::timeout && !connected_ && !failure_) {
    failure_ = unreachable(options_, ETIMEDOUT);
  }
  if (in_handshake_ && !failure_) continue_handshake();
  listener_.advance();
}

void RingConnection::connect_to_next(int last_error) {
  while (!untried_.empty()) {
    const Address& address = untried_.front();
    untried_ = untried_.subspan(1);
    Fd socket = open_socket(address, 0);
    if (socket) {
      socket_ = std::move(socket);
      return submit_connect(socket_.get(), address, connect_tag);
    }
    last_error = errno;
  }
  failure_ = unreachable(options_, last_error);
}

void RingConnection::on_connect(int result) {
  if (result < 0) return connect_to_next(-result);
  in_handshake_ = true;
}

// Without TLS there is no handshake, and the connection is made at once.
void RingConnection::continue_handshake() {
  tls::Stream* const stream = buffers_->stream.get();
  try {
    if (stream != nullptr && !receiving()) reader().has_frame();
  } catch (const Error& error) {
    failure_ = error;
    if (in_flight(send_tag) == 0) send_alert(socket(), *stream);
    return;
  }
  if (stream != nullptr && !stream->established()) {
    if (stream->unsent() > 0) start_send();
    return start_receive();
  }
  in_handshake_ = false;
  connected_ = true;
  submit_cancel(timeout_tag, cancel_tag);
}

void RingConnection::on_send(int result) {
  if (result < 0 && try_again(-result)) return;
  // After a failure a goodbye may be waiting to say why, so on_receive() reports the end.
  result < 0 ? queue().clear() : queue().sent(result);
  if (waits_for_empty_send_buffer_ && queue().empty()) call_back_to_send();
}

void RingConnection::on_receive(int result) {
  if (result > 0) return reader().filled(result);
  if (!try_again(-result)) failure_ = connection_lost(-result);
}

}  // namespace ladder::client
