#include "uring/ring.hpp"

#include "net/error.hpp"
#include "uring/errors.hpp"
#include "uring/handler.hpp"
#include "uring/setup.hpp"

namespace ladder::uring {

Ring::Ring(unsigned entries) {
  check_setup(init_cooperative(entries, ring_));
  try {
    check_features(ring_.features);
  } catch (const Unavailable&) {
    io_uring_queue_exit(&ring_);
    throw;
  }
}

Ring::~Ring() {  // NOLINT(bugprone-exception-escape)
  // Cancel each request, and wait for it. Closing the ring would cancel them too, but in the
  // background, so the kernel could use a buffer after we had freed it.
  for (Request& request : in_flight_) {
    if (request.handler != nullptr) abandon(request);
  }
  run();
  io_uring_queue_exit(&ring_);
}

void Ring::run_once() {
  if (in_flight_.empty()) return;
  check_enter(io_uring_submit_and_wait(&ring_, dispatched_ == completed_.size() ? 1 : 0));
  collect();
  while (dispatched_ < completed_.size()) dispatch(*completed_[dispatched_++]);
  completed_.clear();
  dispatched_ = 0;
}

void Ring::run() {
  while (!in_flight_.empty()) run_once();
}

Ring::Request& Ring::begin(Operation operation) {
  if (spare_.empty()) spare_.emplace_back();
  io_uring_sqe* entry = free_entry();
  const auto place = spare_.begin();
  in_flight_.splice(in_flight_.end(), spare_, place);
  *place = {.operation = operation, .place = place, .entry = entry};
  return *place;
}

void Ring::set_user_data(Request& request) {
  // This must follow the io_uring_prep call, because in older liburing that clears user_data.
  io_uring_sqe_set_data(request.entry, &request);
}

Ring::Request& Ring::cancel(Request* target) {
  // The cancel names its target by the address of the record, which a new request may soon reuse.
  // That request is safe: its entry comes after the cancel's, and the kernel takes them in order.
  Request& request = begin(Operation::cancel);
  io_uring_prep_cancel(request.entry, target, 0);
  set_user_data(request);
  request.target = target;
  if (target != nullptr) target->cancel_asked = true;
  return request;
}

void Ring::repeat_missed_cancel(Request& completed) {
  // A cancel misses a send that the kernel is about to retry. That is common after the peer's
  // half-close, which wakes a waiting send again and again until a kernel thread takes it over.
  completed.cancel_asked = false;
  Request* target = completed.target;
  if (completed.result != -ENOENT || target == nullptr) return;
  if (target->cancel_asked && target->operation == Operation::send) cancel(target);
}

void Ring::abandon(Request& request) {
  request.handler->disown(request);
  if (request.operation == Operation::close || request.operation == Operation::cancel) return;

  // Replace the entry if it is still in the queue. It names its file by descriptor, and by the time
  // it is submitted, that number may belong to another file. To overwrite an entry that was already
  // submitted does no harm, because the kernel never reads it again.
  if (request.entry->user_data == reinterpret_cast<std::uintptr_t>(&request)) {
    // Use a poll that fails with EBADF. A NOP would give 0, which looks like an accepted socket.
    io_uring_prep_poll_add(request.entry, -1, 0);
    set_user_data(request);
  }
  cancel(&request);
}

io_uring_sqe* Ring::free_entry() {
  while (true) {
    if (io_uring_sqe* entry = io_uring_get_sqe(&ring_)) return entry;
    // The submission queue is full, so submit it. Keep the completions for later, because to
    // dispatch them now would call one Handler from inside another's `submit_` call.
    check_enter(io_uring_submit(&ring_));
    collect();
  }
}

void Ring::collect() {
  io_uring_cqe* entry = nullptr;
  while (io_uring_peek_cqe(&ring_, &entry) == 0) {
    auto* request = static_cast<Request*>(io_uring_cqe_get_data(entry));
    request->result = entry->res;
    completed_.push_back(request);
    io_uring_cqe_seen(&ring_, entry);
  }
}

void Ring::dispatch(Request& request) {
  repeat_missed_cancel(request);
  Completion completion{request.operation, request.tag, request.result};
  if (request.operation == Operation::accept) completion.socket.reset(request.result);

  // Keep the buffer alive until on_completion() has returned.
  const std::shared_ptr<const void> owner = std::move(request.owner);
  Handler* handler = request.handler;
  if (handler != nullptr) handler->disown(request);
  spare_.splice(spare_.begin(), in_flight_, request.place);
  if (handler != nullptr) handler->on_completion(completion);
}

}  // namespace ladder::uring
