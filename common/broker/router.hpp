#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "broker/peer.hpp"
#include "broker/service.hpp"

namespace ladder::broker {

/// How one request ended, for the log.
struct Outcome {
  PeerId client = 0;
  std::size_t request_bytes = 0;
  std::string_view result;  ///< A string literal.
  std::size_t reply_bytes = 0;
};

/// How much work the Router has open for a peer.
struct PeerStatus {
  std::size_t unanswered = 0;    ///< A client's requests, or a worker's jobs.
  std::size_t with_workers = 0;  ///< Those of them that a worker has.
};

/// What Router::collect() returns.
struct Collected {
  Queue<Message> messages;  ///< To be sent to the peer.
  PeerStatus status;
};

/// Gives requests to workers, and replies to the clients that asked. It knows messages, and nothing
/// of bytes, time or threads: Sessions reach it through a RouterLock, which holds the lock.
///
/// A Session makes any number of calls and then admit_and_dispatch(). Once it has said anything
/// about its own peer it must empty its DeliveryQueue, or remove() the peer. It will not be woken.
class Router {
 public:
  Router(const Settings& settings, BodyPool& pool);

  std::shared_ptr<Client> add_client(PeerId id, std::shared_ptr<DeliveryQueue> deliveries);
  /// Whether there is room for the client's next request. If not, it is woken when there is.
  bool admit(Client& client, std::size_t body_bytes);
  /// Queues the request that was admitted.
  void submit(const std::shared_ptr<Client>& client, Message request);
  /// Forgets a request that was put to admit() and will never be submitted.
  void withdraw(Client& client);
  /// Reports that the oldest `count` replies that the client collected have left.
  void sent(Client& client, std::size_t count);
  /// Empties its DeliveryQueue, and gives its status at that same moment.
  Collected collect(Client& client);
  /// Drops its waiting requests and its replies.
  void remove(Client& client);

  std::unique_ptr<Worker> add_worker(PeerId id, std::shared_ptr<DeliveryQueue> deliveries,
                                     std::size_t window);
  /// Answers the worker's oldest job, which it must have collected.
  void answer(Worker& worker, Message reply);
  /// Reports that `count` more of the jobs that the worker collected have left.
  void sent(Worker& worker, std::size_t count);
  Collected collect(Worker& worker);
  /// Counts a loss against the job that the worker was running. Call remove() next.
  void blame(Worker& worker);
  /// Returns its jobs to the front of the queue.
  void remove(Worker& worker);

  /// Admits paused clients and dispatches jobs, as far as the calls so far allow.
  void admit_and_dispatch();
  /// Dispatches nothing from now on.
  void stop() { stopping_ = true; }

  /// The requests that have ended since the last call; none unless Settings::log is set.
  std::vector<Outcome> take_outcomes() { return std::exchange(outcomes_, {}); }
  /// The DeliveryQueues whose Sessions must be woken, for the calls since the last of these.
  std::vector<std::shared_ptr<DeliveryQueue>> take_wake_ups() {
    return std::exchange(wake_ups_, {});
  }
  const Budget& budget() const { return budget_; }

 private:
  void wake(Peer& peer);
  void post(Client& client, Reply reply);
  void post_in_order(Client& client, std::uint64_t position, Reply reply);
  void admit_waiting();
  void dispatch(Client& client, Worker& worker);
  Job take_oldest_job(Worker& worker);
  void finish(const Job& job, Message reply);
  void drop(const Job& job);
  void update_listing(Client& client);
  void update_listing(Worker& worker);
  void record(const Job& job, std::string_view result, std::size_t reply_bytes);

  Budget budget_;
  Body workers_lost_text_;
  bool log_;
  bool stopping_ = false;

  // The queue is kept client by client, so that passing over a client, or dropping its requests,
  // takes no search through the requests of others.
  std::map<Rank, Client*> ready_clients_;  // by the rank of their first job
  Rank next_rank_ = 0;
  Rank front_rank_ = 0;
  std::list<Worker*> free_workers_;  // free longest first
  std::vector<Outcome> outcomes_;
  std::vector<std::shared_ptr<DeliveryQueue>> wake_ups_;
};

}  // namespace ladder::broker
