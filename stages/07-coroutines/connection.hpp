#pragma once

#include <array>
#include <memory>

#include "event.hpp"
#include "io.hpp"
#include "net/deadlines.hpp"
#include "net/listener.hpp"
#include "net/socket_session.hpp"
#include "task.hpp"

namespace stage07 {

using namespace ladder;

/// Drives one Session with awaited requests, in a coroutine of its own. It never leaves its thread.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  /// `wake_soon` must have wake() called, from the thread's loop. A deadline that passes in
  /// `deadlines` must have interrupt() called.
  Connection(Accepted accepted, Service& service, const bool& stopping, uring::Ring& ring,
             Deadlines& deadlines, Waker wake_soon);

  /// The connection's coroutine. Ends when the Session is over.
  Task serve();
  /// Ends whatever the connection waits for, so that it asks the Session again.
  void interrupt();
  /// Has the Session asked again. Its requests stay in flight, unless the Session is over.
  void wake();

 private:
  Step next();
  Task receive();
  Task send();
  Task read_file_piece();

  // A share in this Connection keeps its buffers, and the Session's, alive for the kernel.
  template <typename Element>
  uring::Loan<Element> lend(std::span<Element> memory) {
    return {shared_from_this(), memory};
  }

  // In duplex.cpp, which HTTP does not need.
  bool needs_duplex(const Step& step) const;
  Task serve_duplex();
  Task read_loop();
  Task write_loop();

  ConnectionLimit::Slot slot_;
  Fd socket_;
  const bool& stopping_;
  Deadlines& deadlines_;
  Waker wake_soon_;
  Io reader_;
  Io writer_;
  Event wake_reader_;
  Event wake_writer_;
  SocketSession session_;

  // The kernel uses these, so they are not in a frame, which could be destroyed under it.
  Output output_;
  Block file_piece_;
  std::array<char, receive_buffer_bytes> lent_;
};

}  // namespace stage07
