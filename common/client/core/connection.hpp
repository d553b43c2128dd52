#pragma once

#include "client/core/frame_reader.hpp"
#include "client/core/output_queue.hpp"
#include "net/clock.hpp"
#include "net/fd.hpp"

namespace ladder::client {

/// Moves bytes between the broker and its reader and queue, in blocking calls. For one thread.
class Connection {
  std::unique_ptr<tls::Stream> stream_;  // before the two that use it; null without TLS

 public:
  /// Connects and sends `hello`, or throws Error. Connecting and exchange() end early once
  /// `stop_fd`, if there is one, is readable.
  Connection(const Options& options, const broker::FrameStart& hello, int stop_fd = -1);

  /// Sends what the socket takes now of the queue and then of `body`, and queues the rest.
  void flush(std::string_view body = {});
  /// Sends, and waits for input, which the reader must need. Returns false if none had come by
  /// `deadline`, or on a stop. Throws Error at the connection's end.
  bool exchange(TimePoint deadline);
  /// Sends all that is queued. Returns false on a stop.
  bool send_all();
  /// Sends all that is queued, ends the connection, and waits until the broker has seen that.
  void close_gracefully(TimePoint deadline);

  int socket() const { return socket_.get(); }

  FrameReader reader;
  OutputQueue queue;

 private:
  void do_handshake(const Options& options, TimePoint deadline);

  Fd socket_;
  int stop_fd_;
};

/// Takes the input that has already come, until `reader` has a frame. Throws Error for a goodbye,
/// and at the connection's end.
void receive_waiting(int socket, FrameReader& reader);

/// Whether the broker has said goodbye on an idle connection, or has closed it. It does not wait,
/// and leaves any other frame in `reader`.
bool has_ended(int socket, FrameReader& reader);

/// Waits for poll() `events` on `fd`. Returns those that occurred, or 0 at `deadline` or once
/// `stop_fd` is readable. Either descriptor may be -1.
short wait_for(int fd, short events, int stop_fd, TimePoint deadline);

}  // namespace ladder::client
