#pragma once

#include <array>
#include <memory>
#include <optional>

#include "app/stop_signal.hpp"
#include "event.hpp"
#include "net/file_piece.hpp"
#include "net/listener.hpp"
#include "net/socket_session.hpp"
#include "ring.hpp"
#include "task.hpp"

namespace stage07 {

using namespace ladder;

/// Drives one Session with awaited operations, in a coroutine of its own. It never leaves its
/// thread. The kernel uses its memory, so destroy it only after a Step has said `close`.
class Connection {
 public:
  /// Starts the coroutine. Call interrupt() next, for the first Step.
  Connection(Ring& ring, Accepted accepted, std::unique_ptr<Session> session);

  /// Resumes the coroutine that waits for this completion, and returns the latest Step. That says
  /// `close` only once nothing is in flight.
  Step on_completion(const Completion& completion);
  /// Asks the Session on behalf of the suspended coroutine, after a deadline or a wake-up, and
  /// starts what it asks for. Returns as on_completion() does.
  Step interrupt();
  /// Tells the Session that the server is shutting down.
  void stop() { session_.stop(stop_signal_time()); }
  /// The next connection that the Session has asked for, or null.
  std::unique_ptr<Outgoing> take_outgoing() { return session_.take_outgoing(); }
  /// Gives up the socket, for the ring to close.
  Fd release_socket() { return std::move(socket_); }

 private:
  Task serve();
  Step next();
  Task receive();
  Task send();
  void read_failed(const FileRange& file, int result);

  Event::Awaiter async_recv(std::span<char> buffer);
  Event::Awaiter async_read(const FileRange& file, std::span<char> buffer);
  Event::Awaiter async_sendmsg(const msghdr& message);
  Step end_operations();

  // In duplex.cpp.
  bool is_duplex() const;
  Task serve_duplex();
  Task read_loop();
  Task write_loop();
  void wake();

  Ring& ring_;
  ConnectionLimit::Slot slot_;
  Fd socket_;
  SocketSession session_;
  Step step_;  // the latest
  bool shut_down_ = false;

  Event receive_done_;
  Event send_done_;  // also for the read of a file, which comes before its send
  Event wake_reader_;
  Event wake_writer_;

  // A coroutine starts with its Task, so these come after the members that it uses.
  std::optional<Task> reader_;
  std::optional<Task> writer_;
  Task task_;

  // A local variable in receive() would be safe too, but malloc is slower with so large a frame.
  std::array<char, receive_buffer_bytes> lent_;
};

}  // namespace stage07
