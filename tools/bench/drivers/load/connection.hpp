#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "net/fd.hpp"
#include "reply_checker.hpp"
#include "settings.hpp"

namespace ladder::load {

struct Request {
  TimePoint due;
  bool is_slow = false;
};

struct Reply {
  Request request;
  Verdict verdict;
};

/// A nonblocking connection, and the requests on it that have no reply yet. It registers itself
/// with `epoll`, under its own address. Anything wrong throws std::runtime_error.
class Connection {
 public:
  Connection(const Settings& settings, int epoll) : settings_(settings), epoll_(epoll) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// Queues a request for flush().
  void add(Request request);
  /// Sends what the socket takes. It connects first, if it is closed.
  void flush();
  /// Receives once, and appends the replies that this completes.
  void receive(std::span<char> buffer, std::vector<Reply>& replies);
  /// Forgets its requests.
  void close();

  const std::deque<Request>& unanswered() const { return unanswered_; }

 private:
  const Exchange& exchange_of(const Request& request) const;
  void connect();
  void watch(int operation, bool for_room);
  void take_end(std::vector<Reply>& replies);

  const Settings& settings_;
  const int epoll_;
  Fd socket_;
  std::string output_;
  std::size_t sent_ = 0;
  bool waits_for_room_ = false;
  std::deque<Request> unanswered_;
  ReplyChecker checker_;
  bool waits_for_end_ = false;  // With `reconnect`, a reply is whole when the server has closed.
};

}  // namespace ladder::load
