#include "tls/tls_session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "net/file_piece.hpp"
#include "net/log.hpp"

namespace ladder::tls {
namespace {

// The most that one record takes on the wire: its header, its text, and 256 bytes for the cipher.
constexpr std::size_t encrypted_record_bytes = 5 + record_bytes + 256;

}  // namespace

TlsSession::TlsSession(std::unique_ptr<Session> inner, const Settings& settings)
    : settings_(settings), stream_(settings.context->accept()), inner_(std::move(inner)) {
  inner_->set_surroundings(*this);
}

Step TlsSession::plan(TimePoint now) {
  Step step;
  if (inner_) step = stream_->established() ? plan_traffic(now) : plan_handshake(now);
  return inner_ ? step : plan_ending(now);
}

// One deadline is for the whole handshake, or a trickle could hold the connection for ever.
Step TlsSession::plan_handshake(TimePoint now) {
  if (deadline_ == never) deadline_ = now + settings_.timeout;
  if (now >= deadline_ && !input_waiting()) fail("the handshake did not finish in time");
  const bool has_output = stream_->unsent() > 0;
  return {.receive = !has_output, .send = has_output, .deadline = deadline_};
}

Step TlsSession::plan_traffic(TimePoint now) {
  Step step = inner_->next(now, input_waiting());
  inner_has_output_ = step.send;
  if (inner_->ends_with_reset()) close_with_reset();
  if (step.close) {
    end(*inner_->ending());
  } else if (inner_->output_ended()) {
    stream_->end_output();  // close_notify goes first, and then the FIN
    if (stream_->unsent() == 0) end_output();
  } else if (step.send && stream_->unsent() == 0) {
    encrypt();
  }
  step.send = stream_->unsent() > 0;
  // TLS answers some records itself. A peer that does not read those answers gets no more.
  if (stream_->unsent() > encrypted_left_ + record_bytes) step.receive = false;
  return step;
}

// Sends close_notify or an alert, and then ends as the inner Session wanted.
Step TlsSession::plan_ending(TimePoint now) {
  const auto [timeout, lingers_for] = inner_ending_;
  deadline_ = std::min(deadline_, now + timeout);
  if (now >= deadline_) {
    close();
  } else if (refusal_.empty() && stream_->unsent() == 0) {
    lingers_for > Duration::zero() ? linger(timeout) : finish(timeout);
  }
  return {.receive = true, .send = true, .deadline = deadline_};
}

void TlsSession::on_input(std::string_view bytes) {
  if (!inner_ || stream_->input_ended()) return;
  try {
    if (stream_->established()) bytes_since_plain_text_ += bytes.size();
    stream_->received(bytes);
    decrypt();
  } catch (const NotTls& error) {
    refusal_ = settings_.needs_tls;
    fail(error.what());
  } catch (const std::exception& error) {
    fail(error.what());
  }
}

// Gives the inner Session all the plain text that there is, so we hold none. When it asks for no
// more input, neither do we.
void TlsSession::decrypt() {
  std::array<char, record_bytes> plain;
  while (const std::size_t got = stream_->read(plain)) {
    start_inner();
    bytes_since_plain_text_ = 0;
    inner_->received({plain.data(), got});
  }
  if (stream_->established()) start_inner();
  // A record gives no plain text until it is whole, but a slow sender has not stalled. More than a
  // record's worth is no progress: TLS has records that never give any.
  if (bytes_since_plain_text_ > 0 && bytes_since_plain_text_ <= encrypted_record_bytes) {
    inner_->input_under_way(bytes_since_plain_text_);
  }
  if (stream_->input_ended()) on_end_of_input();
}

// Input may come together with the end of the handshake. As on any stage, next() must come first.
void TlsSession::start_inner() {
  if (!std::exchange(inner_has_started_, true)) inner_->next();
}

// OpenSSL needs the bytes in memory, so a file is read here, and the stage never sees it.
void TlsSession::encrypt() {
  Output output = inner_->output();
  const std::size_t room = batch_bytes - std::min(batch_bytes, output.size());
  output.file.length = std::min<std::uint64_t>(output.file.length, room);
  FilePiece piece;
  if (!piece.read_into(output) || output.size() == 0) return close();
  try {
    plain_left_ = stream_->write(output.pieces());
    encrypted_left_ = stream_->unsent();
  } catch (const std::exception&) {
    close();  // Memory has run out.
  }
}

Output TlsSession::output() {
  Output output;
  output.add(refusal_.empty() ? stream_->output() : refusal_);
  return output;
}

// The inner Session hears of its bytes as their records leave, so its deadlines see real progress.
void TlsSession::sent(std::size_t bytes) {
  if (!refusal_.empty()) return refusal_.remove_prefix(bytes);
  stream_->sent(bytes);
  encrypted_left_ -= std::min(bytes, encrypted_left_);
  if (!inner_) deadline_ = never;  // plan_ending() sets a new one
  if (!inner_ || plain_left_ <= encrypted_left_) return;
  inner_->sent(plain_left_ - encrypted_left_);
  plain_left_ = encrypted_left_;
}

void TlsSession::peer_read(TimePoint when) {
  if (inner_ && inner_has_output_) inner_->peer_read(when);
  if (!inner_) deadline_ = std::max(deadline_, when + inner_ending_.timeout);
}

// Many clients send no close_notify, so a FIN alone also ends the input.
void TlsSession::on_end_of_input() {
  if (!inner_) return;
  if (!stream_->established()) return end({});
  inner_->received({});
}

void TlsSession::on_stop() {
  if (!inner_) return;
  if (!stream_->established()) return end({});
  inner_->stop();
}

// After close_notify the input is known to be whole, whatever happens to the socket.
bool TlsSession::peer_has_reset() const {
  return !stream_->input_ended() && surroundings().peer_has_reset();
}

void TlsSession::connect(const Address& address, Duration timeout, OpenSession open) {
  surroundings().connect(address, timeout, std::move(open));
}

bool TlsSession::submit(std::shared_ptr<PoolWork> work) {
  return surroundings().submit(std::move(work));
}

// An Ending without a timeout closes at once. The missing close_notify then tells the peer that
// what it got is not whole.
void TlsSession::end(Ending ending) {
  if (ending.timeout > Duration::zero()) stream_->end_output();
  inner_.reset();
  inner_ending_ = ending;
  deadline_ = never;
}

// It lingers, because a reset could destroy the alert that says what was wrong.
void TlsSession::fail(std::string_view reason) {
  if (settings_.log) {
    const std::optional<Address> peer = peer_address();
    write_log(fmt::format("TLS: {} ({})\n", reason, peer ? peer->to_string() : "-"));
  }
  inner_.reset();
  inner_ending_ = {.timeout = settings_.timeout, .linger = linger_time};
  deadline_ = never;
}

}  // namespace ladder::tls
