#include "connection.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>

#include "net/socket.hpp"

namespace stage06 {
namespace {

// A connection gets a multishot receive after this many small receives in a row. One that makes a
// single request never does, and is spared the work of ending it.
constexpr int small_receives_for_multishot = 2;

}  // namespace

Connection::Connection(Ring& ring, Accepted accepted, std::unique_ptr<Session> session)
    : ring_(ring),
      slot_(std::move(accepted.slot)),
      socket_(std::move(accepted.socket)),
      session_(socket_.get(), std::move(session)),
      shortcuts_(socket_.get(), ring.tuning().shortcuts),
      lent_(ring.tuning().buffer_ring ? 0 : receive_buffer_bytes) {}

void Connection::on_completion(Completion& completion) {
  if (completion.tag.purpose == Purpose::receive) on_received(completion);
  if (completion.tag.purpose == Purpose::read) on_read(completion.result);
  if (completion.tag.purpose == Purpose::send) on_sent(completion.result);
}

Step Connection::serve() {
  Step step = session_.next();
  while (step.receive && !early_input_.empty()) {
    session_.received(early_input_.front().bytes());
    early_input_.erase(early_input_.begin());
    step = session_.next();
  }
  wants_input_ = step.receive;
  if (step.close) return end_operations();
  if (step.receive && !receiving_) receive();
  if (step.send && !sending_) send();
  return step;
}

void Connection::receive() {
  receiving_ = true;
  const int fd = socket_.get();
  input_ = session_.input_buffer(lent_);
  if (input_.empty()) {
    const bool keeps_sending_little = small_receives_ == small_receives_for_multishot;
    return ring_.receive(fd, ring_.tuning().multishot && keeps_sending_little);
  }
  ring_.queue({Purpose::receive, fd}, io_uring_prep_recv, fd, input_.data(), input_.size(), 0);
}

void Connection::on_received(Completion& completion) {
  receiving_ = completion.more;
  const long result = completion.result;
  // The shared buffers ran out, so the next receive brings its own.
  if (result == -ENOBUFS) return lent_.resize(receive_buffer_bytes);
  if (result == -ECANCELED || try_again(-result)) return;  // serve() asks again
  if (result < 0 && early_input_.empty()) return session_.close();
  if (input_.empty()) return on_shared_buffer(completion);
  session_.received({input_.data(), static_cast<std::size_t>(result)});
  if (ring_.tuning().buffer_ring) lent_ = std::vector<char>();
}

// A multishot goes on reading when the Session wants no input, and cannot read into a large
// message's final place. So in either case we cancel it, and go back to one receive at a time.
// Input that it has already brought waits in the ring's buffers, whose number is fixed.
void Connection::on_shared_buffer(Completion& completion) {
  const bool fills_buffer = completion.input.bytes().size() == receive_buffer_bytes;
  if (wants_input_ && !fills_buffer) {
    small_receives_ = std::min(small_receives_ + 1, small_receives_for_multishot);
  } else {
    // More completions may come before a cancel takes effect. They find the count at 0.
    if (receiving_ && small_receives_ > 0) ring_.cancel(completion.tag);
    small_receives_ = 0;
  }

  if (wants_input_) return session_.received(completion.input.bytes());
  early_input_.push_back(std::move(completion.input));
}

void Connection::send() {
  sending_ = true;
  const int fd = socket_.get();
  if (output_.size() == 0) {
    output_ = session_.output();
    if (const FileRange& file = output_.file; file.length > 0) {
      // Pages in memory are copied during submission. For others, the read waits without us.
      const std::span buffer = file_piece_.allocate(file);
      ring_.queue({Purpose::read, fd}, io_uring_prep_read, file.fd, buffer.data(), buffer.size(),
                  file.offset);
      return;
    }
  }
  message_ = {.msg_iov = const_cast<iovec*>(output_.pieces().data()),
              .msg_iovlen = output_.pieces().size()};
  const int flags = MSG_NOSIGNAL | shortcuts_.before_send(output_, message_);
  ring_.queue({Purpose::send, fd}, io_uring_prep_sendmsg, fd, &message_, flags);
}

void Connection::on_read(long result) {
  sending_ = false;
  // A file opened with O_NONBLOCK gets -EAGAIN, on some kernels and file systems, where the read
  // would have had to wait. We do want it to wait, so clear the flag and begin again.
  if (try_again(-result) && ::fcntl(output_.file.fd, F_SETFL, 0) == 0) {
    output_ = {};
    return;
  }
  if (result <= 0) return session_.close();  // an error, or the file has shrunk
  output_.add({file_piece_.data(), static_cast<std::size_t>(result)});
}

void Connection::on_sent(long result) {
  sending_ = false;
  if (try_again(-result)) return shortcuts_.after_no_room();
  if (result <= 0) return session_.send_failed();
  const std::size_t sent = shortcuts_.after_send(output_, result);
  session_.sent(sent);
  output_.advance(sent);
  if (output_.size() == 0) file_piece_ = {};
}

// The kernel still holds the buffers of operations in flight, so we make those end, and wait.
Step Connection::end_operations() {
  if (!receiving_ && !sending_) return {.close = true};
  // close(2) would leave a receive or a send waiting. This ends it, and a file read ends by itself.
  if (!shut_down_) ::shutdown(socket_.get(), SHUT_RDWR);
  shut_down_ = true;
  return {};
}

}  // namespace stage06
