#include "file_server.hpp"

#include <fcntl.h>
#include <poll.h>

#include <array>

#include "app/stop_signal.hpp"
#include "net/file_piece.hpp"
#include "net/socket.hpp"
#include "net/socket_session.hpp"

using namespace ladder;
using uring::Operation;

namespace {

// The read of a file has the tag of the send that follows it.
enum : uring::Tag { accept_tag, stop_tag, receive_tag, send_tag, timeout_tag, cancel_tag };

}  // namespace

class FileServer::Connection : uring::Handler, public std::enable_shared_from_this<Connection> {
 public:
  Connection(uring::Ring& ring, Accepted accepted, std::unique_ptr<Session> session)
      : Handler(ring),
        accepted_(std::move(accepted)),
        session_(accepted_.socket.get(), std::move(session)) {}

  // Starts what the Session asks for.
  void serve() {
    const Step step = session_.next();
    if (step.close) {
      ::shutdown(accepted_.socket.get(), SHUT_RDWR);  // ends a receive or a send in flight
      closed_ = true;
      return;
    }
    if (step.receive && in_flight(receive_tag) == 0) receive();
    if (step.send && in_flight(send_tag) == 0) send();
    if (step.deadline < alarm_) {
      if (alarm_ != never) submit_cancel(timeout_tag, cancel_tag);
      submit_timeout(step.deadline, timeout_tag);
      alarm_ = step.deadline;
    }
  }

  void stop() {
    session_.stop(stop_signal_time());
    serve();
  }

  bool is_over() const { return closed_ && in_flight(receive_tag) + in_flight(send_tag) == 0; }

 private:
  // The Loan keeps this Connection alive, with its buffers and its Session's, for the kernel.
  template <typename Element>
  uring::Loan<Element> lend(std::span<Element> memory) {
    return {shared_from_this(), memory};
  }

  void receive() {
    input_ = session_.input_buffer(lent_);
    submit_receive(accepted_.socket.get(), lend(input_), receive_tag);
  }

  void send() {
    if (output_.size() == 0) {
      output_ = session_.output();
      if (const FileRange& file = output_.file; file.length > 0) {
        return submit_read(file.fd, lend(file_piece_.allocate(file)), file.offset, send_tag);
      }
    }
    submit_send(accepted_.socket.get(), lend(output_.pieces()), send_tag);
  }

  void on_completion(uring::Completion& completion) override {
    if (completion.operation == Operation::receive) on_received(completion.result);
    if (completion.operation == Operation::read) on_read(completion.result);
    if (completion.operation == Operation::send) on_sent(completion.result);
    if (completion.operation == Operation::timeout && completion.result == -ETIME) alarm_ = never;
    serve();
  }

  void on_received(int result) {
    if (try_again(-result)) return;
    if (result < 0) return session_.close();
    session_.received({input_.data(), static_cast<std::size_t>(result)});
  }

  void on_read(int result) {
    // The read would have had to wait, and the file has O_NONBLOCK. Clear that and begin again.
    if (try_again(-result) && ::fcntl(output_.file.fd, F_SETFL, 0) == 0) {
      output_ = {};
      return;
    }
    if (result <= 0) return session_.close();
    output_.add({file_piece_.data(), static_cast<std::size_t>(result)});
  }

  void on_sent(int result) {
    if (try_again(-result)) return;
    if (result <= 0) return session_.send_failed();
    session_.sent(result);
    output_.advance(result);
  }

  Accepted accepted_;
  SocketSession session_;
  TimePoint alarm_ = never;  // of the timeout in flight
  bool closed_ = false;

  Output output_;  // what is left of the send under way
  FilePiece file_piece_;
  std::span<char> input_;
  std::array<char, receive_buffer_bytes> lent_;
};

FileServer::FileServer(uring::Ring& ring, const Listener& listener, ConnectionLimit& limit,
                       Service& files)
    : Handler(ring), ring_(ring), listener_(listener), limit_(limit), files_(files) {}

void FileServer::run() {
  submit_poll(stop_signal_fd(), POLLIN, stop_tag);
  accept();
  while (!stopping_ || !connections_.empty()) {
    ring_.run_once();
    connections_.remove_if([](const auto& connection) { return connection->is_over(); });
  }
}

void FileServer::accept() {
  // The kernel accepts before it tells us, so the connection's slot is taken in advance.
  if (!slot_) slot_ = limit_.take();
  if (!slot_) return submit_timeout(Clock::now() + accept_pause, timeout_tag);
  submit_accept(listener_.fd(), accept_tag);
}

void FileServer::on_completion(uring::Completion& completion) {
  if (stopping_) return;
  if (completion.tag == stop_tag) {
    stopping_ = true;
    listener_.shut_down();
    for (const auto& connection : connections_) connection->stop();
    return;
  }

  if (completion.tag == accept_tag && out_of_resources(-completion.result)) {
    return submit_timeout(Clock::now() + accept_pause, timeout_tag);
  }
  if (completion.socket) {
    Accepted accepted{std::move(slot_), std::move(completion.socket)};
    auto session = files_.open_session([] {});
    connections_.push_back(
        std::make_shared<Connection>(ring_, std::move(accepted), std::move(session)));
    connections_.back()->serve();
  }
  accept();
}
