#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "net/session.hpp"

namespace ladder {

/// The most input that feed_at_every_split() takes. Its work grows with the square of the size.
inline constexpr std::size_t max_fed_bytes = 16 * 1024;
/// The most output that it collects from one connection.
inline constexpr std::size_t max_answer_bytes = 16 * 1024 * 1024;
/// The most connections and jobs, together, that it lets a protocol start.
inline constexpr std::size_t max_fed_starts = 4096;

/// What a Session did with some input.
struct Answer {
  std::string output;
  bool ended = false;  ///< It ended the connection.

  bool operator==(const Answer&) const = default;
};

/// Tests a protocol without a socket. It gives `input` to a Session of a fresh Service: whole, then
/// cut in two at every byte, and last a byte at a time while the output leaves a byte at a time.
/// No time passes, and the peer does not close.
///
/// Returns the Answer, which must be the same each time. Throws std::logic_error if it is not, if
/// the Session breaks a rule of its interface, or past one of the limits above.
Answer feed_at_every_split(const std::function<std::unique_ptr<Service>()>& make_service,
                           std::string_view input);

/// A server that a Session under test may connect to.
struct FakeServer {
  std::string input{};      ///< What it sends, once nothing else can happen.
  bool ends_input = false;  ///< It half-closes after that.
  std::error_code error{};  ///< If there is one, the connect fails with it.
};

/// What the Session under test finds around it. No socket is made, and no thread is started.
struct FakeSurroundings {
  std::string peer_host = "127.0.0.1";  ///< A numeric address.
  std::uint16_t peer_port = 50000;
  std::string peer_name{};
  bool peer_ends_input = false;  ///< The client half-closes after its input.
  /// By address, such as "127.0.0.1:80". Any other address refuses.
  std::map<std::string, FakeServer> servers{};
  /// The numeric address of each name. Any other name is not found.
  std::map<std::string, std::string> hosts{};
  /// Otherwise a job runs on the test's thread, once the client's input can go no further.
  bool pool_is_full = false;
};

/// What one connection's Session did.
struct Exchange {
  std::string address;  ///< The peer's.
  std::string output{};
  bool output_ended = false;  ///< It half-closed.
  bool ended = false;
  bool reset = false;  ///< It ended with a reset.

  bool operator==(const Exchange&) const = default;
};

/// The same, for a protocol that uses its surroundings. The servers' input is cut as the client's
/// is. A Session is asked for a Step only when a stage would ask, so a forgotten wake-up shows.
///
/// Returns the client's connection, and then the outgoing ones in the order of their connects.
std::vector<Exchange> feed_at_every_split(
    const std::function<std::unique_ptr<Service>()>& make_service, std::string_view input,
    const FakeSurroundings& surroundings);

}  // namespace ladder
