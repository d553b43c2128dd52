#include "connection.hpp"

#include <fcntl.h>

#include <algorithm>

#include "app/stop_signal.hpp"
#include "net/socket.hpp"

namespace stage07 {

Task Connection::serve() {
  for (Step step = next(); !step.close; step = next()) {
    if (needs_duplex(step)) co_return co_await serve_duplex();
    if (step.send) {
      co_await send();
    } else if (step.receive) {
      co_await receive();
    } else {
      co_await wake_reader_.wait();
    }
  }
}

Step Connection::next() {
  if (stopping_) session_.stop(stop_signal_time());
  const Step step = session_.next();
  deadlines_.no_later_than(socket_.get(), step.deadline);
  return step;
}

Task Connection::receive() {
  const std::span buffer = session_.input_buffer(lent_);
  const int got = co_await reader_.receive(socket_.get(), lend(buffer));
  if (got < 0 && try_again(-got)) co_return;
  if (got < 0) co_return session_.close();
  session_.received({buffer.data(), static_cast<std::size_t>(got)});
}

Task Connection::send() {
  output_ = session_.output();
  if (output_.file.length > 0) co_await read_file_piece();
  if (output_.size() == 0) co_return;

  // A send is short when the socket fills. The rest of a file's piece is then read again.
  const int sent = co_await writer_.send(socket_.get(), lend(output_.pieces()));
  file_piece_.reset();
  if (sent < 0 && try_again(-sent)) co_return;
  if (sent < 0) co_return session_.send_failed();
  session_.sent(sent);
}

// Adds the start of the file to the output, or leaves nothing to send.
Task Connection::read_file_piece() {
  const FileRange file = output_.file;
  const std::size_t size = std::min<std::uint64_t>(file.length, file_piece_bytes);
  file_piece_ = Block(static_cast<char*>(take_block(size)), GiveBackBlock{size});
  const std::span buffer(file_piece_.get(), file_piece_ ? size : 0);
  const int got = co_await writer_.read(file.fd, lend(buffer), file.offset);
  if (got > 0) co_return output_.add({buffer.data(), static_cast<std::size_t>(got)});

  output_ = {};
  // A file opened with O_NONBLOCK gets -EAGAIN, on some kernels and file systems, where the read
  // would have had to wait. We do want it to wait, so clear the flag and begin again.
  if (!try_again(-got) || ::fcntl(file.fd, F_SETFL, 0) < 0) session_.close();
}

// The rest of this file keeps those requests from waiting for ever.

Connection::Connection(Accepted accepted, Service& service, const bool& stopping, uring::Ring& ring,
                       Deadlines& deadlines, Waker wake_soon)
    : slot_(std::move(accepted.slot)),
      socket_(std::move(accepted.socket)),
      stopping_(stopping),
      deadlines_(deadlines),
      wake_soon_(std::move(wake_soon)),
      reader_(ring),
      writer_(ring),
      session_(socket_.get(), service, wake_soon_) {}

void Connection::interrupt() {
  reader_.interrupt();
  writer_.interrupt();
  wake_soon_();
}

}  // namespace stage07
