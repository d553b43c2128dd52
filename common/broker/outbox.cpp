#include "broker/outbox.hpp"

#include <algorithm>

namespace ladder::broker {
namespace {

// A batch is freed all at once and a goodbye has to wait for it, so it takes no more than this.
constexpr std::size_t max_batch_messages = 4096;
constexpr std::size_t enough_batch_bytes = 256 * small_body_bytes;

bool is_small(const Body& body) {
  return body.size() <= small_body_bytes;
}

char* append(char* end, std::string_view bytes) {
  return std::copy(bytes.begin(), bytes.end(), end);
}

}  // namespace

void Outbox::end_with(const Goodbye& goodbye) {
  waiting_ = {};
  waiting_.push_back({.body = pool_.copy(goodbye.text), .error = goodbye.code});
  ended_ = true;
}

Output Outbox::output() {
  if (empty()) return {};
  if (batch_ == nullptr) {
    batch_ = measure_batch();
    fill(*batch_);
  }
  return batch_->output;
}

void Outbox::sent(std::size_t bytes) {
  if (batch_ == nullptr) return;
  batch_->output.advance(bytes);
  if (!batch_->output.pieces().empty()) return;
  sent_count_ += batch_->messages - batch_->from_topics;
  from_topics_ -= batch_->from_topics;
  batch_.reset();
}

// Decides how many messages go in the next batch, and makes room for the bytes to be copied.
std::unique_ptr<Outbox::Batch> Outbox::measure_batch() {
  auto batch = std::make_unique<Batch>();
  const std::size_t most = std::min(waiting_.size(), max_batch_messages);
  std::size_t bytes = 0;
  std::size_t copied_bytes = 0;
  std::size_t large = 0;
  while (batch->messages < most && bytes < enough_batch_bytes && large < max_large_bodies) {
    const Body& body = waiting_[batch->messages++].body;
    bytes += body.size();
    copied_bytes += FrameStart::max_bytes + (is_small(body) ? body.size() : 0);
    if (!is_small(body)) ++large;
  }
  batch->copied = pool_.make(copied_bytes);
  return batch;
}

void Outbox::fill(Batch& batch) {
  char* piece = batch.copied.data();
  char* end = piece;
  std::size_t large = 0;
  for (std::size_t count = 0; count < batch.messages; ++count) {
    Message message = waiting_.pop_front();
    if (message.topic_kind) ++batch.from_topics;
    end = append(end, start_of(message).bytes());
    if (is_small(message.body)) {
      end = append(end, message.body.view());
    } else {
      batch.output.add({piece, end});
      batch.output.add(message.body.view());
      batch.large_bodies.at(large++) = std::move(message.body);
      piece = end;
    }
  }
  batch.output.add({piece, end});
}

FrameStart Outbox::start_of(const Message& message) const {
  const std::size_t size = message.body.size();
  if (message.topic_kind) return FrameStart({*message.topic_kind, size});
  if (!message.error) return FrameStart::message(message.tag, size);
  if (ended_) return FrameStart::goodbye(*message.error, size);
  return FrameStart::error(message.tag, *message.error, size);
}

}  // namespace ladder::broker
