#include "uring/handler.hpp"

#include <algorithm>
#include <climits>

#include "uring/time.hpp"

namespace ladder::uring {
namespace {

// Limits a request to INT_MAX bytes, because its result is an int.
unsigned request_size(std::size_t size) {
  return static_cast<unsigned>(std::min<std::size_t>(size, INT_MAX));
}

}  // namespace

Handler::~Handler() {  // NOLINT(bugprone-exception-escape)
  while (!requests_.empty()) ring_.abandon(*requests_.back());
}

void Handler::submit_accept(int listener, Tag tag) {
  Request& request = ring_.begin(Operation::accept);
  io_uring_prep_accept(request.entry, listener, nullptr, nullptr, SOCK_CLOEXEC);
  own(request, tag);
}

void Handler::submit_connect(int socket, const Address& address, Tag tag) {
  auto copy = std::make_shared<const Address>(address);
  Request& request = ring_.begin(Operation::connect);
  io_uring_prep_connect(request.entry, socket, copy->get(), copy->size);
  own(request, tag, std::move(copy));
}

void Handler::submit_read(int fd, const Loan<char>& buffer, std::uint64_t offset, Tag tag) {
  Request& request = ring_.begin(Operation::read);
  const std::span memory = buffer.memory();
  io_uring_prep_read(request.entry, fd, memory.data(), request_size(memory.size()), offset);
  own(request, tag, buffer.owner());
}

void Handler::submit_write(int fd, const Loan<const char>& bytes, std::uint64_t offset, Tag tag) {
  Request& request = ring_.begin(Operation::write);
  const std::span memory = bytes.memory();
  io_uring_prep_write(request.entry, fd, memory.data(), request_size(memory.size()), offset);
  own(request, tag, bytes.owner());
}

void Handler::submit_receive(int socket, const Loan<char>& buffer, Tag tag) {
  Request& request = ring_.begin(Operation::receive);
  const std::span memory = buffer.memory();
  io_uring_prep_recv(request.entry, socket, memory.data(), request_size(memory.size()), 0);
  own(request, tag, buffer.owner());
}

void Handler::submit_send(int socket, const Loan<const char>& bytes, Tag tag) {
  Request& request = ring_.begin(Operation::send);
  const std::span memory = bytes.memory();
  io_uring_prep_send(request.entry, socket, memory.data(), request_size(memory.size()),
                     MSG_NOSIGNAL);
  own(request, tag, bytes.owner());
}

void Handler::submit_send(int socket, const Loan<const iovec>& pieces, Tag tag) {
  Request& request = ring_.begin(Operation::send);
  request.message.msg_iov = const_cast<iovec*>(pieces.memory().data());
  request.message.msg_iovlen = pieces.memory().size();
  io_uring_prep_sendmsg(request.entry, socket, &request.message, MSG_NOSIGNAL);
  own(request, tag, pieces.owner());
}

void Handler::submit_poll(int fd, short events, Tag tag) {
  Request& request = ring_.begin(Operation::poll);
  io_uring_prep_poll_add(request.entry, fd, events);
  own(request, tag);
}

void Handler::submit_close(Fd fd, Tag tag) {
  Request& request = ring_.begin(Operation::close);
  io_uring_prep_close(request.entry, fd.release());
  own(request, tag);
}

void Handler::submit_timeout(TimePoint deadline, Tag tag) {
  Request& request = ring_.begin(Operation::timeout);
  request.time = kernel_time(deadline);
  io_uring_prep_timeout(request.entry, &request.time, 0, IORING_TIMEOUT_ABS);
  own(request, tag);
}

void Handler::submit_cancel(Tag target, Tag tag) {
  // Make a cancel for each request, because the kernel cancels one at a time. Only the last cancel
  // is reported to the caller. If no request has the tag, it names a null record and gives -ENOENT.
  Request* last = nullptr;
  for (Request* request : requests_) {
    if (request->tag != target) continue;
    if (last != nullptr) ring_.cancel(last);
    last = request;
  }
  own(ring_.cancel(last), tag);
}

std::size_t Handler::in_flight(Tag tag) const {
  return std::count_if(requests_.begin(), requests_.end(),
                       [tag](const Request* request) { return request->tag == tag; });
}

void Handler::own(Request& request, Tag tag, std::shared_ptr<const void> owner) {
  Ring::set_user_data(request);
  request.tag = tag;
  request.owner = std::move(owner);
  request.index_in_handler = requests_.size();
  requests_.push_back(&request);
  request.handler = this;
}

void Handler::disown(Request& request) {
  Request* last = requests_.back();
  last->index_in_handler = request.index_in_handler;
  requests_[request.index_in_handler] = last;
  requests_.pop_back();
  request.handler = nullptr;
}

}  // namespace ladder::uring
