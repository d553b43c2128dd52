#include "client/core/calls.hpp"

#include <fmt/format.h>

#include <utility>

namespace ladder::client {

using broker::Kind;

CallId Calls::start(OutputQueue& queue, std::size_t body_bytes, Callback done) {
  if (unanswered() >= max_calls) {
    throw std::length_error(fmt::format("a client may have {} calls unanswered", max_calls));
  }
  const CallId id = first_id_ + calls_.size();
  const auto start = broker::FrameStart::message(static_cast<broker::Tag>(id), body_bytes);
  queue.add(start.bytes());
  calls_.push_back({Clock::now() + timeout_, start.bytes().size() + body_bytes, std::move(done)});
  ++open_;
  open_bytes_ += calls_.back().frame_bytes;
  return id;
}

Calls::Ended* Calls::next_answered(FrameReader& reader) {
  while (Frame* frame = reader.next()) {
    if (frame->kind != Kind::tagged_message && frame->kind != Kind::tagged_error) {
      throw Error(Code::bad_frame, "the broker sent a reply without a tag");
    }
    // Tags wrap round, and so does this subtraction.
    const broker::Tag index = frame->tag - static_cast<broker::Tag>(first_id_);
    if (index >= calls_.size() || !calls_[index].open) continue;  // it came too late

    Reply& reply = ended_.reply;
    reply.id = first_id_ + index;
    reply.error.reset();
    if (frame->kind == Kind::tagged_error) reply.error.emplace(frame->code, frame->body);
    if (frame->refused > 0) reply.error = reader.too_large_error(*frame, "reply");
    reply.body.swap(frame->body);
    if (reply.error) reply.body.clear();
    ended_.done = close(calls_[index]);
    return &ended_;
  }
  return nullptr;
}

Calls::Ended* Calls::next_failed() {
  if (failed_.empty()) return nullptr;
  ended_ = std::move(failed_.front());
  failed_.pop_front();
  return &ended_;
}

void Calls::expire(TimePoint now) {
  while (deadline() <= now) {
    fail_oldest(
        {Code::no_reply, fmt::format("no reply within {:g} s; is a worker connected to the broker?",
                                     std::chrono::duration<double>(timeout_).count())});
    abandoned_ = true;
  }
}

void Calls::fail_all(const Error& error) {
  while (open_ > 0) fail_oldest(error);
  abandoned_ = false;
}

void Calls::check_not_stalled(const OutputQueue& queue) const {
  // After a timeout we disconnect, which is the only way to withdraw a request, in two cases. With
  // no call open, it loses nothing. And if even the requests that timed out are unsent, new ones
  // would queue behind them without limit.
  if (abandoned_ && (open_ == 0 || queue.size() > open_bytes_)) {
    throw Error(Code::no_reply, "the broker has stopped reading requests; is a worker connected?");
  }
}

Calls::Callback Calls::close(Call& call) {
  Callback done = std::move(call.done);
  call.open = false;
  --open_;
  open_bytes_ -= call.frame_bytes;
  for (; !calls_.empty() && !calls_.front().open; ++first_id_) calls_.pop_front();
  return done;
}

void Calls::fail_oldest(const Error& error) {
  Reply reply{.id = first_id_, .error = error};
  failed_.push_back({std::move(reply), close(calls_.front())});
}

}  // namespace ladder::client
