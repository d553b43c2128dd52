#include "http/http_session.hpp"

#include <algorithm>

#include "http/handler.hpp"
#include "http/request_log.hpp"
#include "net/surroundings.hpp"

namespace ladder::http {
namespace {

// After a 400 or a 501 we cannot be sure what the client sends next, and after CONNECT it may be
// anything. After a 503, closing frees a descriptor.
bool ends_connection(const Request& request, Status status) {
  return status == Status::bad_request || status == Status::not_implemented ||
         status == Status::unavailable || request.method == "CONNECT";
}

// We never use a body, so we do not decode chunks, invite one with `100 Continue`, or sit through
// an upload that has already failed. But then the next request cannot be found.
bool abandons_body(const Request& request, Status status) {
  return request.has_body() && (request.chunked || request.expects_continue || is_error(status));
}

}  // namespace

Step HttpSession::plan(TimePoint now) {
  const bool has_replied = state_ == State::replying && reply_->all_sent();
  if (has_replied) after_reply();
  update_deadline(now);
  if (state_ != State::replying && no_more_input_) {
    finish(settings_.timeout);
  } else if (server_stopping_ && state_ == State::reading && !parser_.started()) {
    // A reply that has just left promised keep-alive, so the next request may be on its way.
    has_replied || body_left_ > 0 ? linger(settings_.timeout) : finish(settings_.timeout);
  } else if (is_overdue(now)) {
    time_out();
    update_deadline(now);
  }
  const bool replying = state_ == State::replying;
  return {.receive = !replying, .send = replying, .deadline = deadline_};
}

void HttpSession::on_input(std::string_view bytes) {
  if (backlog_.empty()) {
    backlog_.append(consume(bytes));  // Usually nothing is left, and nothing is copied.
  } else {
    backlog_.append(bytes);
    backlog_.keep_last(consume(backlog_.view()).size());
  }
}

Output HttpSession::output() {
  Output output;
  output.add(gathered_.view());
  if (state_ == State::replying) reply_->add_to(output);
  output.last = after_reply_ != AfterReply::keep_alive && output.file.length == 0;
  return output;
}

void HttpSession::sent(std::size_t bytes) {
  if (bytes == 0) return;
  const std::size_t gathered = gathered_.view().size();
  const std::size_t of_gathered = std::min(bytes, gathered);
  gathered_.keep_last(gathered - of_gathered);
  reply_->sent(bytes - of_gathered);
  made_progress_ = true;
}

void HttpSession::peer_read(TimePoint when) {
  deadline_ = std::max(deadline_, when + settings_.timeout);
}

void HttpSession::input_under_way(std::size_t /*bytes*/) {
  if (state_ == State::replying) return;
  if (body_left_ == 0) return begin_head();
  made_progress_ = true;
}

std::string_view HttpSession::consume(std::string_view input) {
  input = skip_body(input);
  if (state_ == State::reading) input = gather_replies(skip_body(read_head(input)));
  if (state_ == State::holding && body_left_ == 0) send_reply();
  if (after_reply_ == AfterReply::keep_alive || input.empty()) return input;
  after_reply_ = AfterReply::linger;  // The client has talked past its last request, and may go on.
  return {};
}

std::string_view HttpSession::skip_body(std::string_view input) {
  const std::size_t bytes = std::min<std::uint64_t>(body_left_, input.size());
  body_left_ -= bytes;
  if (bytes > 0 && state_ != State::replying) made_progress_ = true;
  return input.substr(bytes);
}

std::string_view HttpSession::read_head(std::string_view input) {
  // Some clients send a spare line end after a request. It does not begin the next one.
  input.remove_prefix(std::min(input.find_first_not_of("\r\n"), input.size()));
  if (input.empty()) return input;
  begin_head();

  const ParsedHead head = parser_.parse(input);
  if (head.verdict == ParsedHead::Verdict::incomplete) return input;
  head_begun_ = false;
  if (head.verdict == ParsedHead::Verdict::good) {
    accept_request(head.request);
  } else {
    reject_request(head.request, head.refusal);
  }
  return input.substr(head.size);
}

// A send costs more than all our work on a small request. So while another whole request has come,
// we set the reply aside and answer that request too. One send then takes all the replies.
std::string_view HttpSession::gather_replies(std::string_view input) {
  while (!input.empty() && state_ == State::replying && after_reply_ == AfterReply::keep_alive) {
    if (gathered_.view().size() + reply_->size() > max_gathered_bytes) break;

    const ParsedHead next = HeadParser().parse(input);
    if (next.verdict != ParsedHead::Verdict::good || next.request.has_body()) break;
    if (!gather_reply()) break;

    accept_request(next.request);
    input.remove_prefix(next.size);
  }
  return input;
}

// False if the reply's file is not in memory. The stage must then read it, in its own way.
bool HttpSession::gather_reply() {
  const std::size_t before = gathered_.view().size();
  if (reply_->copy_to(gathered_.extend(reply_->size()))) return true;
  gathered_.keep_first(before);
  return false;
}

void HttpSession::accept_request(const Request& request) {
  Reply& reply = reply_.emplace(request.method == "HEAD");
  answer(request, files_, reply);
  if (settings_.log) {
    log_request(request.line, reply.status(), reply.body_size(), surroundings().peer_address());
  }

  http_1_0_ = request.http_1_0;
  if (abandons_body(request, reply.status()) || ends_connection(request, reply.status())) {
    after_reply_ = AfterReply::linger;
  } else {
    after_reply_ = request.keep_alive ? AfterReply::keep_alive : AfterReply::finish;
    body_left_ = request.content_length;
  }

  // A client may send all of its body before it reads. A small one fits in the socket's buffers,
  // but with a large one and a large reply, each side would wait for the other to read.
  if (body_left_ > small_body_bytes) {
    state_ = State::holding;
    made_progress_ = true;
  } else {
    send_reply();
  }
}

void HttpSession::reject_request(const Request& request, const Refusal& refusal) {
  Reply& reply = reply_.emplace(request.method == "HEAD");
  refuse(refusal, reply);
  if (settings_.log) {
    log_request(request.line, reply.status(), reply.body_size(), surroundings().peer_address());
  }
  after_reply_ = AfterReply::linger;
  send_reply();
}

void HttpSession::send_reply() {
  if (server_stopping_ && after_reply_ == AfterReply::keep_alive) after_reply_ = AfterReply::linger;
  if (after_reply_ != AfterReply::keep_alive) {
    reply_->finish("close");
  } else {
    reply_->finish(http_1_0_ ? "keep-alive" : "");  // HTTP/1.1 takes it for granted.
  }
  state_ = State::replying;
  made_progress_ = true;
}

void HttpSession::after_reply() {
  reply_.reset();
  state_ = State::reading;
  if (after_reply_ == AfterReply::finish && body_left_ == 0) return finish(settings_.timeout);
  if (after_reply_ != AfterReply::keep_alive) return linger(settings_.timeout);

  backlog_.keep_last(consume(backlog_.view()).size());
}

// Only a head's first byte moves the deadline, or a trickle could hold the connection for ever.
void HttpSession::begin_head() {
  if (!head_begun_) made_progress_ = true;
  head_begun_ = true;
}

void HttpSession::update_deadline(TimePoint now) {
  if (made_progress_) deadline_ = now + settings_.timeout;
  made_progress_ = false;
  if (server_stopping_ && state_ != State::replying) {
    deadline_ = std::min(deadline_, now + stop_patience);
  }
}

bool HttpSession::is_overdue(TimePoint now) const {
  return now >= deadline_ && (state_ == State::replying || !input_waiting());
}

void HttpSession::time_out() {
  if (state_ == State::replying) return close();
  // A 408 would be followed by lingering, which a server that is stopping has no time for.
  if (state_ == State::holding || !parser_.started() || server_stopping_) {
    return finish(settings_.timeout);
  }
  reject_request(
      unchecked_request(backlog_.view()),
      {Status::request_timeout, "The head did not arrive in time. End it with a blank line."});
  backlog_.keep_last(0);
}

}  // namespace ladder::http
