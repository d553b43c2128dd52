#include "generator.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <stdexcept>

#include "net/error.hpp"

namespace ladder::load {
namespace {

constexpr std::size_t buffer_bytes = 256 * 1024;
constexpr std::size_t events_per_turn = 16;  // Few, so that a request that falls due is soon seen.
constexpr Duration between_looks = std::chrono::milliseconds(1);
constexpr Duration silence = std::chrono::milliseconds(10);

double in_seconds(Duration time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace

Generator::Generator(const Settings& settings)
    : settings_(settings),
      epoll_(check(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      buffer_(buffer_bytes),
      random_(settings.seed) {
  for (std::size_t i = 0; i < settings.connections + settings.idle; ++i) {
    exchange_once(connections_.emplace_back(settings, epoll_.get()), false);
  }
  // A second request shows whether the first had bytes too many, which the server has kept.
  exchange_once(connections_.front(), settings.slow_one_in > 0);
  expect_silence();
  for (std::size_t turn = 0; turn < settings.depth; ++turn) {
    for (std::size_t i = 0; i < settings.connections; ++i) free_.push_back(&connections_[i]);
  }
}

void Generator::exchange_once(Connection& connection, bool is_slow) {
  const TimePoint deadline = Clock::now() + settings_.timeout;
  connection.add({Clock::now(), is_slow});
  connection.flush();
  while (!connection.unanswered().empty()) {
    if (Clock::now() >= deadline) {
      throw std::runtime_error(
          fmt::format("{} got no whole reply in {:g} s, on connection {}",
                      shown((is_slow ? settings_.slow : settings_.usual).request),
                      in_seconds(settings_.timeout), connections_.size()));
    }
    sleep_until(deadline);
    handle_events();
  }
}

// Clients that know nothing of each other arrive with exponential gaps: a Poisson process. The gaps
// are scaled to fill the run, so that every run offers exactly its rate.
void Generator::prepare() {
  const double expected = static_cast<double>(settings_.rate) * in_seconds(settings_.length);
  std::vector<double> sums(static_cast<std::size_t>(std::llround(expected)));
  std::exponential_distribution<double> gap;
  double total = gap(random_);
  for (double& sum : sums) {
    sum = total;
    total += gap(random_);
  }
  schedule_.clear();
  for (const double sum : sums) {
    schedule_.push_back(std::chrono::duration_cast<Duration>(settings_.length * (sum / total)));
  }
}

Tally Generator::run() {
  tally_ = {};
  start_ = last_progress_ = Clock::now();
  end_ = start_ + settings_.length;
  TimePoint now = start_;
  while (now < end_ || tally_.due < schedule_.size() || tally_.under_way() > 0) {
    count_requests_under_way(now);
    admit_due_requests(now);
    give_up_late_requests(now);
    if (now >= end_ + settings_.length) drop_waiting_requests(now);
    const bool has_sent = send_waiting_requests();
    const bool has_heard = handle_events();
    if (has_sent || has_heard) {
      last_progress_ = Clock::now();
      tally_.busy += last_progress_ - now;
    } else {
      require_progress(now);
      if (settings_.sleep) sleep_until_next_event(now);
    }
    now = Clock::now();
  }
  tally_.length = end_ - start_;
  tally_.elapsed = now - start_;
  return std::move(tally_);
}

void Generator::expect_silence() {
  sleep_until(Clock::now() + silence);
  handle_events();
}

void Generator::admit_due_requests(TimePoint now) {
  if (settings_.rate == 0) {  // A closed loop: a request is due whenever there is room for one.
    if (tally_.due >= max_requests) end_ = std::min(end_, now);
    while (now < end_ && waiting_.size() < free_.size()) {
      waiting_.push_back({now, next_is_slow()});
      ++tally_.due;
    }
    return;
  }
  while (tally_.due < schedule_.size() && start_ + schedule_[tally_.due] <= now) {
    const TimePoint due = start_ + schedule_[tally_.due];
    if (waiting_.size() >= free_.size()) ++tally_.waited;
    waiting_.push_back({due, next_is_slow()});
    tally_.lag.add(now - due);
    ++tally_.due;
  }
}

// Each group of `slow_one_in` requests has one slow request, at a random place.
bool Generator::next_is_slow() {
  if (settings_.slow_one_in == 0) return false;
  const std::size_t place = tally_.due % settings_.slow_one_in;
  if (place == 0) slow_place_ = random_() % settings_.slow_one_in;
  return place == slow_place_;
}

// A client that gives up closes its connection, as a browser does. The next one opens another.
void Generator::give_up_late_requests(TimePoint now) {
  if (settings_.patience == Duration{}) return;
  const TimePoint too_old = now - settings_.patience;
  for (; !sent_.empty() && sent_.front().due <= too_old; sent_.pop_front()) {
    Connection& connection = *sent_.front().connection;
    const std::deque<Request>& unanswered = connection.unanswered();
    if (unanswered.empty() || unanswered.front().due > too_old) continue;
    record_unanswered(unanswered.front(), now);
    ++tally_.gave_up;
    connection.close();
    free_.push_back(&connection);
  }
  for (; !waiting_.empty() && waiting_.front().due <= too_old; waiting_.pop_front()) {
    record_unanswered(waiting_.front(), now);
    ++tally_.gave_up;
  }
}

// An overloaded server may need very long for all that is waiting. It gets the run's length again.
void Generator::drop_waiting_requests(TimePoint now) {
  for (const Request& request : waiting_) record_unanswered(request, now);
  tally_.unsent += waiting_.size();
  waiting_.clear();
}

bool Generator::send_waiting_requests() {
  const std::size_t count = std::min(waiting_.size(), free_.size());
  for (std::size_t i = 0; i < count; ++i) {
    free_[i]->add(waiting_[i]);
    if (settings_.patience != Duration{}) sent_.push_back({free_[i], waiting_[i].due});
  }
  for (std::size_t i = 0; i < count; ++i) {  // Only now, so that pipelined requests share a send.
    free_.front()->flush();
    free_.pop_front();
    waiting_.pop_front();
  }
  tally_.sent += count;
  return count > 0;
}

void Generator::count_requests_under_way(TimePoint now) {
  const auto looks = static_cast<std::size_t>((std::min(now, end_) - start_) / between_looks);
  if (looks <= tally_.looks) return;
  // In a closed loop, the request that follows a reply is due at once, though not yet admitted.
  const std::size_t seen = tally_.under_way() + (settings_.rate == 0 ? free_.size() : 0);
  tally_.seen_in_all += seen * (looks - tally_.looks);
  tally_.looks = looks;
}

void Generator::sleep_until_next_event(TimePoint now) const {
  TimePoint next = now + between_looks;
  if (tally_.due < schedule_.size()) next = std::min(next, start_ + schedule_[tally_.due]);
  sleep_until(next);
}

// Or until a socket is ready. epoll_wait() counts in whole milliseconds, which is too coarse.
void Generator::sleep_until(TimePoint deadline) const {
  const std::chrono::nanoseconds left = std::max(deadline - Clock::now(), Duration{});
  const timespec time{.tv_sec = left.count() / 1'000'000'000,
                      .tv_nsec = left.count() % 1'000'000'000};
  pollfd sockets{.fd = epoll_.get(), .events = POLLIN, .revents = 0};
  if (::ppoll(&sockets, 1, &time, nullptr) < 0 && errno != EINTR) check(-1, "ppoll");
}

bool Generator::handle_events() {
  std::array<epoll_event, events_per_turn> events{};
  const int count =
      check(::epoll_wait(epoll_.get(), events.data(), events.size(), 0), "epoll_wait");
  for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(count))) {
    auto& connection = *static_cast<Connection*>(event.data.ptr);
    if ((event.events & EPOLLOUT) != 0) connection.flush();
    replies_.clear();
    connection.receive(buffer_, replies_);
    if (start_ == TimePoint{}) continue;  // The connections are still being opened.
    const TimePoint now = Clock::now();
    for (const Reply& reply : replies_) {
      record(reply, now);
      free_.push_back(&connection);
    }
  }
  return count > 0;
}

void Generator::record(const Reply& reply, TimePoint now) {
  if (reply.verdict == Verdict::refused) {
    ++tally_.refused;  // It has no latency: a quick "no" must not make a server look fast.
    return;
  }
  ++tally_.right;
  const Duration latency = now - reply.request.due;
  (reply.request.is_slow ? tally_.slow : tally_.usual).add(latency);

  // An open loop's replies begin one latency after its requests, so they may end that much later.
  // Otherwise a slow server with no queue at all would seem to fall behind.
  shortest_latency_ = std::min(shortest_latency_, latency);
  const TimePoint in_time_until = settings_.rate == 0 ? end_ : end_ + shortest_latency_;
  if (now <= in_time_until) ++tally_.right_in_time;
}

void Generator::record_unanswered(const Request& request, TimePoint now) {
  const Duration waited = now - request.due;
  (request.is_slow ? tally_.slow : tally_.usual).add(waited);
  tally_.cut_off = std::min(tally_.cut_off.value_or(waited), waited);
}

void Generator::require_progress(TimePoint now) const {
  if (now - last_progress_ < settings_.timeout + settings_.patience) return;
  const std::size_t missing = tally_.under_way() - waiting_.size();
  if (missing == 0) return;
  throw std::runtime_error(
      fmt::format("{} of {} requests never got a reply, and the server was silent for {:g} s",
                  missing, tally_.sent, in_seconds(settings_.timeout)));
}

}  // namespace ladder::load
