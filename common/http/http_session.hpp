#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "http/backlog.hpp"
#include "http/file_source.hpp"
#include "http/head_parser.hpp"
#include "http/reply.hpp"
#include "http/service.hpp"
#include "net/session.hpp"

namespace ladder::http {

/// A request body up to this size is skipped after the reply, and a larger one before it.
inline constexpr std::uint64_t small_body_bytes = 64 * 1024;
/// Small replies to pipelined requests are gathered into one send, up to this many bytes.
inline constexpr std::size_t max_gathered_bytes = 32 * 1024;
/// How long a server that is stopping waits for the rest of a request.
inline constexpr Duration stop_patience = std::chrono::seconds(1);

/// One HTTP connection. It asks for no input while it has a reply to send, so a deep pipeline waits
/// in the kernel's buffers and not in ours.
class HttpSession final : public Session {
 public:
  /// Both must outlive the Session.
  HttpSession(const Settings& settings, FileSource& files) : settings_(settings), files_(files) {}

  Output output() override;
  void sent(std::size_t bytes) override;
  void peer_read(TimePoint when) override;
  void input_under_way(std::size_t bytes) override;

 private:
  enum class State : std::uint8_t {
    reading,   ///< Waiting for a head, or for the rest of one.
    holding,   ///< The reply is ready, but waits until a large body has gone by.
    replying,  ///< The reply is going out.
  };
  /// What becomes of the connection after the reply.
  enum class AfterReply : std::uint8_t { keep_alive, finish, linger };

  Step plan(TimePoint now) override;
  void on_input(std::string_view bytes) override;
  void on_end_of_input() override { no_more_input_ = true; }
  void on_stop() override { server_stopping_ = true; }

  // These take what they can use from the front of the input, and return the rest.
  std::string_view consume(std::string_view input);
  std::string_view skip_body(std::string_view input);
  std::string_view read_head(std::string_view input);
  std::string_view gather_replies(std::string_view input);

  bool gather_reply();
  void accept_request(const Request& request);
  void reject_request(const Request& request, const Refusal& refusal);
  void send_reply();
  void after_reply();
  void begin_head();
  void update_deadline(TimePoint now);
  bool is_overdue(TimePoint now) const;
  void time_out();

  const Settings& settings_;
  FileSource& files_;

  HeadParser parser_;
  Backlog backlog_;
  std::uint64_t body_left_ = 0;
  Backlog gathered_;  // whole replies that leave before `reply_`
  std::optional<Reply> reply_;

  TimePoint deadline_ = never;
  State state_ = State::reading;
  AfterReply after_reply_ = AfterReply::keep_alive;
  bool made_progress_ = true;
  bool head_begun_ = false;
  bool http_1_0_ = false;
  bool no_more_input_ = false;
  bool server_stopping_ = false;
};

}  // namespace ladder::http
