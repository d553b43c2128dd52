#pragma once

#include <cstddef>
#include <deque>
#include <random>
#include <vector>

#include "connection.hpp"
#include "net/fd.hpp"
#include "settings.hpp"
#include "tally.hpp"

namespace ladder::load {

/// Sends requests when they are due, on one thread, and times their replies. A wrong reply, a lost
/// connection or a server that stays silent throws std::runtime_error.
class Generator {
 public:
  /// Opens the connections. Each makes one request, which proves that the server has accepted it.
  explicit Generator(const Settings& settings);

  /// Draws the times at which the next run's requests are due.
  void prepare();
  Tally run();
  /// Waits a moment, in which the server must send nothing. A reply too many would otherwise be
  /// taken for the next request's, and make that look fast.
  void expect_silence();

 private:
  struct Sent {
    Connection* connection;
    TimePoint due;
  };

  void exchange_once(Connection& connection, bool is_slow);
  void admit_due_requests(TimePoint now);
  bool next_is_slow();
  void give_up_late_requests(TimePoint now);
  void drop_waiting_requests(TimePoint now);
  bool send_waiting_requests();
  void count_requests_under_way(TimePoint now);
  void sleep_until_next_event(TimePoint now) const;
  void sleep_until(TimePoint deadline) const;
  bool handle_events();
  void record(const Reply& reply, TimePoint now);
  void record_unanswered(const Request& request, TimePoint now);
  void require_progress(TimePoint now) const;

  const Settings& settings_;
  Fd epoll_;
  std::deque<Connection> connections_;
  std::vector<char> buffer_;
  std::vector<Reply> replies_;
  std::mt19937_64 random_;

  std::vector<Duration> schedule_;  // From the start of the run. A closed loop has none.
  std::size_t slow_place_ = 0;      // In the present group of `slow_one_in` requests.
  std::deque<Connection*> free_;    // Each is here once for each request that it has room for.
  std::deque<Request> waiting_;     // They are due, and no connection is free.
  std::deque<Sent> sent_;           // Oldest first. It is kept only if clients give up.
  TimePoint start_;
  TimePoint end_;
  TimePoint last_progress_;
  Duration shortest_latency_ = Duration::max();
  Tally tally_;
};

}  // namespace ladder::load
