#include "client/core/output_queue.hpp"

#include <utility>

namespace ladder::client {
namespace {

constexpr std::size_t max_spares = 4;
constexpr std::size_t full_chunk_bytes = 256 * 1024;

std::string reuse(std::vector<std::string>& spares) {
  if (spares.empty()) return {};
  std::string spare = std::move(spares.back());
  spares.pop_back();
  return spare;
}

}  // namespace

void OutputQueue::add(std::string_view bytes) {
  if (bytes.empty()) return;
  if (!last_is_open_) {
    chunks_.push_back({reuse(spare_chunks_), true});
    chunks_.back().bytes.clear();
  }
  chunks_.back().bytes += bytes;
  last_is_open_ = chunks_.back().bytes.size() < full_chunk_bytes;
  size_ += bytes.size();
}

void OutputQueue::add_or_swap(std::string& body) {
  if (body.size() < large_bytes) return add(body);
  size_ += body.size();
  chunks_.push_back({std::exchange(body, reuse(spare_bodies_))});
  last_is_open_ = false;
}

const Output& OutputQueue::output() {
  if (stream_ == nullptr) return plain_output();
  if (stream_->established() && stream_->unsent() == 0) {
    drop(stream_->write(plain_output().pieces()));
  }
  output_ = {};
  output_.add(stream_->output());
  return output_;
}

void OutputQueue::sent(std::size_t bytes) {
  stream_ != nullptr ? stream_->sent(bytes) : drop(bytes);
}

void OutputQueue::clear() {
  drop(size_);
  while (!empty()) stream_->sent(stream_->output().size());
}

void OutputQueue::end() {
  if (stream_ != nullptr) stream_->end_output();
}

const Output& OutputQueue::plain_output() {
  output_ = {};
  std::size_t skip = first_sent_;
  for (const Chunk& chunk : chunks_) {
    if (output_.room() == 0) return output_;
    output_.add(std::string_view(chunk.bytes).substr(std::exchange(skip, 0)));
  }
  // To grow the last chunk now could move it while the kernel reads it.
  last_is_open_ = false;
  return output_;
}

void OutputQueue::drop(std::size_t bytes) {
  size_ -= bytes;
  first_sent_ += bytes;
  while (!chunks_.empty() && first_sent_ >= chunks_.front().bytes.size()) {
    Chunk& chunk = chunks_.front();
    first_sent_ -= chunk.bytes.size();
    std::vector<std::string>& spares = chunk.packed ? spare_chunks_ : spare_bodies_;
    if (spares.size() < max_spares) spares.push_back(std::move(chunk.bytes));
    chunks_.pop_front();
  }
  if (chunks_.empty()) last_is_open_ = false;
}

}  // namespace ladder::client
