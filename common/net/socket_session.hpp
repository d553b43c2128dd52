#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "net/host_watch.hpp"
#include "net/lingering_close.hpp"
#include "net/outgoing.hpp"
#include "net/session.hpp"
#include "net/surroundings.hpp"

namespace ladder {

/// A Session on its socket. A stage calls this in place of the Session, and gets what every I/O
/// model needs and none differs in: fair deadlines, a close that loses no output, a watch for
/// resets and dead hosts, the outcome of a connect, an end if memory runs out, and a bound on
/// shutdown. It is also the Session's Surroundings. It never receives, sends or waits.
///
/// The stage owns the socket, and keeps it open until it has called close() or a Step has said
/// `close`. One call at a time, from any thread.
class SocketSession final : private Surroundings {
 public:
  /// How the stage learns of a reset while it neither receives nor sends.
  enum class Resets {
    check,     ///< It does not, so next() looks every `reset_check_interval`.
    reported,  ///< Its wait reports errors unasked, as poll() and epoll do.
  };

  SocketSession(int socket, std::unique_ptr<Session> session, Resets resets = Resets::check);
  /// Opens the Session itself, and so learns whether it can_be_woken().
  SocketSession(int socket, Service& service, Waker waker);
  SocketSession(const SocketSession&) = delete;
  SocketSession& operator=(const SocketSession&) = delete;
  ~SocketSession() override;

  /// Says what to do now. Call it after each report, after a wake-up, and at the last Step's
  /// deadline. After the Session's end it may still ask for input, which it discards.
  Step next(TimePoint now = Clock::now());
  /// The server is shutting down: a Step says `close` within `stop_time` of `since`.
  void stop(TimePoint since);

  // As the Session's functions of the same names.
  std::span<char> input_buffer(std::span<char> lent);
  void received(std::string_view bytes);
  Output output();
  void sent(std::size_t bytes);
  void close();

  /// Reports a send that failed. Input that came before the failure still reaches the Session: a
  /// worker that crashes resets its connection just after its last replies.
  void send_failed();
  /// False if the Session is known to have kept no copy of its Waker.
  bool can_be_woken() const { return can_be_woken_; }
  /// Whether we have sent our FIN while input goes on. The peer's FIN then makes poll() and epoll
  /// report a hang-up, although nothing is wrong and input may be unread.
  bool is_half_closed() const { return is_half_closed_; }
  /// The next connection that the Session has asked for, or null. Call it after next().
  std::unique_ptr<Outgoing> take_outgoing();

 private:
  std::optional<Address> peer_address() const override;
  bool peer_has_reset() const override;
  void connect(const Address& address, Duration timeout, OpenSession open) override;
  bool submit(std::shared_ptr<PoolWork> work) override;

  template <typename Call>
  auto or_close(Call call);
  void check_memory();
  bool is_connecting() const { return session_->connect_by_ != never; }
  void check_connect();
  void check_connect_deadline();
  void fail_connect(std::errc error);
  void half_close(Step& step, TimePoint now);
  Step ask_session(TimePoint now);
  void ask_kernel(TimePoint now);
  void check_for_reset(Step& step, TimePoint now);
  void check_host(Step& step, TimePoint now);
  Step end(TimePoint now);

  int socket_;
  Resets resets_ = Resets::check;
  std::unique_ptr<Session> session_;
  std::vector<std::unique_ptr<Outgoing>> outgoing_;  // asked for, and not yet taken
  bool can_be_woken_ = true;
  Step last_step_;             // as the Session gave it
  bool has_reported_ = false;  // input or output, since that Step

  std::uint64_t bytes_reported_ = 0;
  std::uint64_t bytes_in_time_ = 0;  // those that had arrived at `counted_at_`
  TimePoint counted_at_ = TimePoint::min();
  // Since when output is due, with no progress that the Session knows of.
  TimePoint output_waits_since_ = never;

  TimePoint next_reset_check_{};
  HostWatch host_watch_;
  TimePoint stop_by_ = never;
  bool can_send_ = true;
  bool is_half_closed_ = false;
  std::optional<LingeringClose> lingering_;
};

/// How often a socket on which the stage neither receives nor sends is checked for a reset.
inline constexpr Duration reset_check_interval = std::chrono::milliseconds(100);

}  // namespace ladder
