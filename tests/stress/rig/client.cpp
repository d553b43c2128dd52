#include "rig/client.hpp"

#include <algorithm>
#include <vector>

namespace ladder::stress {
namespace {

struct Item {
  std::string body;
  std::string request;
};

const Item& find_item(std::size_t item) {
  static const std::vector<Item> all = [] {
    std::vector<Item> made;
    for (const std::size_t size : item_sizes) {
      const std::string body = pattern(size, made.size());
      made.push_back(
          {body, is_http() ? request("/" + std::to_string(made.size())) : message(body)});
    }
    return made;
  }();
  return all.at(item);
}

bool has_code(const Frame& got, Kind kind, Code code) {
  return got.kind == kind && got.payload.starts_with(static_cast<char>(code));
}

std::vector<std::size_t> pick_items(Dice& dice, std::size_t items) {
  std::vector<std::size_t> picked(1 + dice.below(4));
  for (std::size_t& item : picked) item = dice.below(items);
  return picked;
}

}  // namespace

const std::string& item_body(std::size_t item) {
  return find_item(item).body;
}

const std::string& item_request(std::size_t item) {
  return find_item(item).request;
}

Client::Client(const Server& server, Buffer buffer) {
  if (is_http()) {
    peer_.emplace<HttpClient>(server, buffer);
  } else {
    peer_.emplace<BrokerPeer>(server, buffer).send(frame(Kind::client_hello));
  }
}

Peer* Client::operator->() {
  if (is_http()) return &std::get<HttpClient>(peer_);
  return &std::get<BrokerPeer>(peer_);
}

bool Client::receive(std::size_t item) {
  std::string body;
  if (is_http()) {
    Reply reply = std::get<HttpClient>(peer_).receive_reply();
    if (reply.status == 503) return false;
    if (reply.status != 200) throw Failure("a client got status " + std::to_string(reply.status));
    body = std::move(reply.body);
  } else {
    Frame got = std::get<BrokerPeer>(peer_).receive_frame();
    if (has_code(got, Kind::error, Code::workers_lost)) return false;
    if (has_code(got, Kind::goodbye, Code::shutting_down)) return false;
    if (got.kind != Kind::message) throw Failure("a client got " + printable(got.payload));
    body = std::move(got.payload);
  }
  if (body != item_body(item)) throw Failure("a client " + difference(body, item_body(item)));
  return true;
}

void Client::expect(std::size_t item) {
  if (!receive(item)) throw Failure("a client was turned away");
}

void Client::fetch(std::size_t item) {
  ask(item);
  expect(item);
}

Clients gather(const Server& server, std::size_t count, Buffer buffer) {
  Clients clients;
  while (clients.size() < count) clients.emplace_back(server, buffer);
  return clients;
}

Clients gather_served(const Server& server, std::size_t count) {
  Clients clients;
  while (clients.size() < count) {
    // In batches, which fit in the listener's queue.
    Clients batch = gather(server, std::min<std::size_t>(count - clients.size(), 100));
    for (Client& client : batch) client.ask(0);
    for (Client& client : batch) client.expect(0);
    clients.splice(clients.end(), batch);
  }
  return clients;
}

std::size_t serve_and_dismiss(Clients& clients, std::size_t item) {
  for (Client& client : clients) client.ask(item);
  std::size_t turned_away = 0;
  const auto dismiss_if_answered = [&](Client& client) {
    if (!client->has_input()) return false;
    if (!client.receive(item)) ++turned_away;
    return true;
  };
  while (!clients.empty()) {
    wait_until("one of " + std::to_string(clients.size()) + " waiting clients is answered",
               [&] { return clients.remove_if(dismiss_if_answered) > 0; });
  }
  return turned_away;
}

void fetch_some(Client& client, Dice& dice, std::size_t items) {
  const std::vector<std::size_t> picked = pick_items(dice, items);
  for (const std::size_t item : picked) client.ask(item);
  for (const std::size_t item : picked) client.expect(item);
}

void visit_and_reset(const Server& server, Dice& dice, std::size_t items) {
  Client client(server, Buffer::small);
  if (dice.below(2) == 0) client.fetch(0);
  std::string requests;
  std::size_t due = 0;
  for (const std::size_t item : pick_items(dice, items)) {
    requests += item_request(item);
    due += item_sizes[item];
  }
  if (dice.below(2) == 0) {
    client->send_while_receiving(requests.substr(0, dice.below(requests.size() + 1)));
  } else {
    client->send_while_receiving(requests);
    client->receive(dice.below(due + 1));
  }
  client->reset();
}

}  // namespace ladder::stress
