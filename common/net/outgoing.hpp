#pragma once

#include <memory>
#include <system_error>

#include "net/listener.hpp"
#include "net/surroundings.hpp"

namespace ladder {

/// A connection that a Session has asked for. To a stage it is a listener and a Service in one:
/// start() gives a socket as accept() does, and open_session() gives that socket's Session.
///
/// If it is destroyed before that, it opens the Session only to call on_connect_failed(). So a
/// stage that has no room for the connection just drops it.
class Outgoing final : public Service {
 public:
  enum class Socket { blocking, nonblocking };

  Outgoing(const Address& address, TimePoint deadline, OpenSession open)
      : address_(address), deadline_(deadline), open_(std::move(open)) {}
  Outgoing(const Outgoing&) = delete;
  Outgoing& operator=(const Outgoing&) = delete;
  ~Outgoing() override;

  /// Begins to connect, if `limit` has room, and does not wait. If that fails, there is no socket.
  Accepted start(ConnectionLimit& limit, Socket kind);
  /// Call it once at most.
  std::unique_ptr<Session> open_session(Waker waker) override;
  /// The server is shutting down, so start() will give no socket.
  void cancel() { error_ = std::make_error_code(std::errc::operation_canceled); }

 private:
  const Address address_;
  const TimePoint deadline_;
  OpenSession open_;  // empty once it has been called
  std::error_code error_;
};

}  // namespace ladder
