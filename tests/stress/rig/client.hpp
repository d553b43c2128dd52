#pragma once

#include <array>
#include <list>
#include <variant>

#include "harness/broker_peer.hpp"
#include "harness/http_client.hpp"
#include "rig/plan.hpp"

namespace ladder::stress {

/// An item is a body that a client can ask for: a file over HTTP, or an echo from the broker.
/// The sizes lie on either side of the frame formats' and the buffers' boundaries.
inline constexpr std::array<std::size_t, 10> item_sizes{
    101, 0, 1, 253, 254, 4097, 16 * kib + 1, 64 * kib, 300 * kib, mib + 1};
/// The items before this one are too small for the broker to keep their memory for reuse.
inline constexpr std::size_t small_items = 7;
inline constexpr std::size_t largest_item = item_sizes.size() - 1;

const std::string& item_body(std::size_t item);
/// The bytes that ask for it.
const std::string& item_request(std::size_t item);

/// A client of whichever protocol is under test. One thread may use it at a time.
class Client {
 public:
  explicit Client(const Server& server, Buffer buffer = Buffer::usual);

  Peer* operator->();

  void ask(std::size_t item) { (*this)->send_while_receiving(item_request(item)); }
  /// Reads an answer. False if it is one of the protocol's ways to say "not now": 503, workers
  /// lost, or shutting down. Throws a Failure if it is neither that nor exactly the item.
  bool receive(std::size_t item);
  /// Accepts only the item.
  void expect(std::size_t item);
  void fetch(std::size_t item);

 private:
  std::variant<std::monostate, HttpClient, BrokerPeer> peer_;
};

using Clients = std::list<Client>;

/// Connects `count` clients, which ask for nothing yet.
Clients gather(const Server& server, std::size_t count, Buffer buffer = Buffer::usual);
/// The same, but returns once each has been served, so the server holds them all.
Clients gather_served(const Server& server, std::size_t count);
/// Has every client ask for `item`, and lets each go once it is answered, in whatever order the
/// server gets to them. Returns how many heard "not now".
std::size_t serve_and_dismiss(Clients& clients, std::size_t item);

/// Asks for a few of the first `items` at once, and checks each answer.
void fetch_some(Client& client, Dice& dice, std::size_t items);
/// Connects, and resets the connection at some point of such an exchange.
void visit_and_reset(const Server& server, Dice& dice, std::size_t items);

}  // namespace ladder::stress
