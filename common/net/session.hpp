#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <system_error>

#include "net/clock.hpp"
#include "net/output.hpp"

namespace ladder {

class Surroundings;  // in net/surroundings.hpp

/// The size of the buffer that a stage lends for input.
inline constexpr std::size_t receive_buffer_bytes = 16 * 1024;
/// How long a connection that lingers waits for the peer to close.
inline constexpr Duration linger_time = std::chrono::seconds(2);
/// How long a connection may take to end once it is told to stop.
inline constexpr Duration stop_time = std::chrono::milliseconds(4500);

/// What a Session asks of its stage now.
struct Step {
  bool receive = false;        ///< It has room for input. False is backpressure.
  bool send = false;           ///< Session::output() has something to send.
  bool close = false;          ///< It is over: close the socket and destroy the Session.
  TimePoint deadline = never;  ///< Ask again at this time, even if nothing has happened.
};

/// How a Session has ended. With both times zero, its socket is closed at once.
struct Ending {
  Duration timeout{};  ///< How long the peer may stall while the kernel still holds output for it.
  Duration linger{};   ///< How long to wait for the peer to close, even if it has all the output.
};

/// Asks the stage to call Session::next() soon. Any thread may call it until the Session is
/// destroyed, perhaps while it holds a lock of the protocol's. So a Waker must not call a Session,
/// nor wait for a thread that may be inside one. A wake-up too many does no harm.
using Waker = std::function<void()>;

/// One connection's protocol, as a state machine that makes no socket call.
///
/// A stage asks next() what to do, does it in its own way, and reports the result. It may have one
/// receive and one send under way together, and may move between threads, but it makes one call on
/// a Session at a time. Memory and files that a Session hands out stay valid and unmoved until
/// the stage reports on them or destroys the Session, whatever else happens in between. A Session
/// must not block, since others share its thread. It may throw std::bad_alloc, which ends its
/// connection, and nothing else.
class Session {
 public:
  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  /// Acts on any deadline that has passed, and says what to do now. Call it after each report,
  /// after a wake-up, and at the last Step's deadline. A Session knows the time only from `now`,
  /// which is always the real time. The second argument is for input_waiting().
  Step next(TimePoint now = Clock::now(), bool input_waiting = false);

  /// Where to receive into: `lent`, unless the Session has a large message's final place ready.
  /// An empty span also means `lent`. A stage whose kernel picks the buffer lends an empty one.
  virtual std::span<char> input_buffer(std::span<char> lent) { return lent; }
  /// Reports input; no bytes means that the peer has ended its half of the connection. The Session
  /// takes all of it, even if it has stopped asking, and keeps no pointer into a lent buffer.
  void received(std::string_view bytes);
  /// Reports that the peer is sending, though received() has nothing yet: `bytes` have arrived so
  /// far of a TLS record that is not whole. It matters only to a wait that any input restarts.
  virtual void input_under_way(std::size_t /*bytes*/) {}

  /// The bytes that are due, from the first one not yet reported as sent. If the Step says `send`
  /// and there are none, the connection ends.
  virtual Output output() = 0;
  /// Reports that the first `bytes` of output() have left, counting on into its file range.
  virtual void sent(std::size_t bytes) = 0;
  /// Reports that the peer is still reading, though too slowly for the socket to take more: it last
  /// took bytes at `when`. This comes only at a deadline, while output is due. A Session that does
  /// not override it hears of the progress as sent(0).
  virtual void peer_read(TimePoint /*when*/) { sent(0); }

  /// Ends the connection with nothing more said: after a reset, say, or a failed read of a file.
  void close() { ending_ = Ending{}; }
  /// The server is shutting down: finish within `stop_time`. Later calls do nothing.
  void stop();
  /// Reports that an outgoing connection could not be made, which ends the Session.
  void connect_failed(std::error_code error);
  /// Gives the Session its surroundings(), before the first next(). They must outlive it.
  void set_surroundings(Surroundings& surroundings) { surroundings_ = &surroundings; }

  /// Empty while the Session goes on.
  const std::optional<Ending>& ending() const { return ending_; }
  bool input_ended() const { return input_ended_; }
  bool output_ended() const { return output_ended_; }
  bool ends_with_reset() const { return ends_with_reset_; }
  /// Has no effect, and need not be overridden: every Session may use its Waker.
  virtual bool can_be_woken() const { return false; }

 protected:
  /// The protocol's part of next(): fills in `receive`, `send` and `deadline`, or ends the
  /// connection by calling finish(), linger() or close().
  virtual Step plan(TimePoint now) = 0;
  /// Takes one or more bytes. They may lie in the buffer from input_buffer(), or anywhere else.
  virtual void on_input(std::string_view bytes) = 0;
  virtual void on_end_of_input() = 0;
  virtual void on_stop() = 0;
  /// For a Session from Surroundings::connect(): there will be no connection, and no more plan().
  /// The error compares equal to a std::errc. These are the usual ones:
  ///
  /// - `connection_refused`: nothing listens on that port.
  /// - `timed_out`: no answer came in time.
  /// - `host_unreachable`, `network_unreachable`: the kernel has no way there, or has given up.
  /// - `too_many_files_open`: this server has no room for another connection.
  /// - `operation_canceled`: this server is shutting down.
  virtual void on_connect_failed(std::error_code /*error*/) {}

  /// The peer, outgoing connections and the pool. They are there from the first plan() on: not in
  /// the constructor, and not in the destructor.
  Surroundings& surroundings() const;

  /// For plan(): a deadline has passed, but the kernel still holds input that came before it, and
  /// the stage is about to report that. A wait for the peer to send is not over while this is true.
  bool input_waiting() const { return input_waiting_; }

  /// Ends the connection once all output is reported as sent. The socket stays open until the peer
  /// has received that output, or has taken none of it for `timeout`.
  void finish(Duration timeout);
  /// The same, when the peer may still be sending. The socket also stays open until the peer
  /// closes, for `linger_time` at most, so that the peer's send succeeds and it goes on to read.
  void linger(Duration timeout);
  /// Ends the connection at once, with a reset, which tells the peer that what it got is not whole.
  /// Output that the kernel still holds is lost.
  void close_with_reset();
  /// Ends only the output, once all of it is reported as sent: a half-close. The peer sees the end
  /// of its input, and may go on sending. The Session must still end in one of the ways above.
  void end_output() { output_ended_ = true; }

 private:
  friend class Outgoing;
  friend class SocketSession;

  Surroundings* surroundings_ = nullptr;
  TimePoint connect_by_ = never;  // while an outgoing connection is not known to be made
  std::optional<Ending> ending_;
  bool input_ended_ = false;
  bool output_ended_ = false;
  bool ends_with_reset_ = false;
  bool input_waiting_ = false;
  bool stopping_ = false;
};

/// A protocol: makes a Session for each connection, and outlives them all.
class Service {
 public:
  virtual ~Service() = default;
  /// Any thread may call it.
  virtual std::unique_ptr<Session> open_session(Waker waker) = 0;

  /// Makes a part of the Service for one thread alone, such as a cache that needs no lock. A stage
  /// whose connections stay on one thread asks for a part for each thread, before it serves. That
  /// thread then opens its Sessions from its part. With no part, they come from this Service.
  virtual std::unique_ptr<Service> for_one_thread() { return nullptr; }
};

}  // namespace ladder
