#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>

#include "broker/budget.hpp"
#include "broker/delivery_queue.hpp"
#include "broker/message.hpp"
#include "broker/queue.hpp"

/// The Router's records. A Session owns its peer's record, but only the Router looks inside one.
namespace ladder::broker {

/// Numbers connections in the log. Unlike a descriptor, it is never reused.
using PeerId = std::uint64_t;

/// A place in the order of dispatch, lowest first. Requests count up from 0 as they arrive, and the
/// jobs of lost workers count down from -1, which puts them at the front.
using Rank = std::int64_t;

struct Client;

/// A request, from its arrival until it is answered.
struct Job {
  std::shared_ptr<Client> client;  ///< The return address, which outlives the connection.
  Body body;
  Charge charge;
  Rank rank = 0;
  std::optional<Tag> tag;
  std::uint64_t position = 0;  ///< Among its client's untagged requests.
  int losses = 0;              ///< Workers that were lost while it was their oldest job.
};

struct Reply {
  Message message;
  Charge charge;
};

struct Peer {
  PeerId id = 0;
  std::shared_ptr<DeliveryQueue> deliveries;  ///< What its Session is to send.
};

struct Client : Peer, Account {
  bool gone = false;
  Queue<Job> waiting;             ///< In order of rank.
  std::optional<Rank> listed_as;  ///< Its key among the clients with a job to dispatch.
  std::size_t with_workers = 0;
  std::size_t unanswered = 0;

  std::uint64_t next_position = 0;
  std::uint64_t position_due = 0;
  std::map<std::uint64_t, Reply> out_of_order;  ///< Untagged replies that wait for earlier ones.
  Queue<Charge> unsent;  ///< For the replies in its DeliveryQueue and in its Outbox.
};

struct Worker : Peer {
  std::size_t window = 1;
  Queue<Job> jobs;  ///< Oldest first.
  std::uint64_t jobs_sent = 0;
  std::uint64_t jobs_answered = 0;
  std::optional<std::list<Worker*>::iterator> place_among_free;
};

}  // namespace ladder::broker
