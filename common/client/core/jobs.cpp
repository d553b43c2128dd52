#include "client/core/jobs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ladder::client {
namespace {

using namespace std::chrono_literals;

constexpr Duration batch_time = 1ms;

constexpr Duration first_pause = 50ms;
constexpr Duration longest_pause = 2s;

void add_error(OutputQueue& queue, std::string_view text) {
  // Cut between characters: in UTF-8 every byte but a character's first is 10xxxxxx.
  std::size_t size = std::min(text.size(), max_error_text);
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
  queue.add(broker::FrameStart::error(std::nullopt, broker::Code::worker_failed, size).bytes());
  queue.add(text.substr(0, size));
}

}  // namespace

Jobs::Jobs(Function function, const Options& options)
    : function_(std::move(function)), options_(options), may_retry_(options.wait_for_broker) {
  if (!function_) throw std::invalid_argument("a worker needs a function");
  if (options.window == 0) throw std::invalid_argument("a worker's window must be at least 1");
}

void Jobs::answer(FrameReader& reader, OutputQueue& queue) {
  const TimePoint batch_end = Clock::now() + batch_time;
  while (!stopping_) {
    Frame* job = reader.next();
    if (job == nullptr) return;
    if (job->kind != broker::Kind::message) {
      throw Error(Code::bad_frame, "the broker sent a worker something other than a job");
    }
    if (job->refused > 0) {
      add_error(queue, reader.too_large_error(*job, "request").text());
    } else {
      answer(*job, queue);
    }
    if (!options_.batch_replies || Clock::now() >= batch_end) return;
  }
}

void Jobs::answer(Frame& job, OutputQueue& queue) {
  std::string& body = job.body;
  try {
    body = function_(std::move(body));
  } catch (const std::exception& error) {
    return add_error(queue, error.what());
  } catch (...) {
    return add_error(queue, "the function threw something other than a std::exception");
  }
  // The broker would refuse such a reply, and give the job to two more workers.
  if (body.size() > options_.max_message) {
    return add_error(queue, fmt::format("a reply of {} bytes is over the worker's limit of {}",
                                        body.size(), options_.max_message));
  }
  queue.add(broker::FrameStart::message(std::nullopt, body.size()).bytes());
  queue.add_or_swap(body);
}

void Jobs::connected() {
  may_retry_ = true;
  connected_at_ = Clock::now();
  if (options_.on_connect) options_.on_connect();
}

TimePoint Jobs::failed(const Error& error) {
  // In TLS 1.3 a client's handshake ends before the server has judged its certificate.
  const bool was_refused = std::exchange(is_first_failure_, false) &&
                           error.code() == Code::tls_failed && !options_.wait_for_broker;
  if (!may_retry_ || was_refused) throw error;
  // The pause is reset only after a connection that lasted, as a peer may accept and close at once.
  if (std::exchange(connected_at_, never) < Clock::now() - longest_pause) pause_ = {};
  pause_ = std::clamp(2 * pause_, first_pause, longest_pause);
  if (options_.on_retry) options_.on_retry(error);
  return Clock::now() + pause_;
}

}  // namespace ladder::client
