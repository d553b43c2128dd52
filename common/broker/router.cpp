#include "broker/router.hpp"

#include <utility>

namespace ladder::broker {
namespace {

constexpr int max_losses = 3;

bool is_retry(Rank rank) {
  return rank < 0;
}

}  // namespace

Router::Router(const Settings& settings, BodyPool& pool)
    : budget_(settings.max_buffered, settings.max_message),
      workers_lost_text_(pool.copy("three workers were lost while working on this request")),
      log_(settings.log) {}

std::shared_ptr<Client> Router::add_client(PeerId id, std::shared_ptr<DeliveryQueue> deliveries) {
  auto client = std::make_shared<Client>();
  client->id = id;
  client->deliveries = std::move(deliveries);
  return client;
}

bool Router::admit(Client& client, std::size_t body_bytes) {
  client.deliveries->mark_awake();
  if (budget_.ask(client, body_bytes)) return true;
  admit_waiting();  // its turn may have come during these very calls
  return budget_.ask(client, body_bytes);
}

void Router::submit(const std::shared_ptr<Client>& client, Message request) {
  client->waiting.push_back({.client = client,
                             .body = std::move(request.body),
                             .charge = Budget::claim(*client),
                             .rank = next_rank_++,
                             .tag = request.tag,
                             .position = request.tag ? 0 : client->next_position++});
  ++client->unanswered;
  update_listing(*client);
}

void Router::withdraw(Client& client) {
  budget_.withdraw(client);
  update_listing(client);
}

void Router::sent(Client& client, std::size_t count) {
  client.deliveries->mark_awake();
  for (; count > 0; --count) budget_.release(client, client.unsent.pop_front());
  update_listing(client);
}

Collected Router::collect(Client& client) {
  return {client.deliveries->take(), {client.unanswered, client.with_workers}};
}

void Router::remove(Client& client) {
  client.gone = true;
  budget_.withdraw(client);
  while (!client.waiting.empty()) drop(client.waiting.pop_front());
  for (const auto& [position, reply] : client.out_of_order) budget_.release(client, reply.charge);
  client.out_of_order.clear();
  client.deliveries->take();
  sent(client, client.unsent.size());
}

std::unique_ptr<Worker> Router::add_worker(PeerId id, std::shared_ptr<DeliveryQueue> deliveries,
                                           std::size_t window) {
  auto worker = std::make_unique<Worker>();
  worker->id = id;
  worker->deliveries = std::move(deliveries);
  worker->window = window;
  update_listing(*worker);
  return worker;
}

void Router::answer(Worker& worker, Message reply) {
  worker.deliveries->mark_awake();
  ++worker.jobs_answered;
  // Any error from a worker gets this code, because only the broker may use the others.
  if (reply.error) reply.error = Code::worker_failed;
  finish(take_oldest_job(worker), std::move(reply));
  update_listing(worker);
}

void Router::sent(Worker& worker, std::size_t count) {
  worker.deliveries->mark_awake();
  worker.jobs_sent += count;
  update_listing(worker);
}

Collected Router::collect(Worker& worker) {
  return {worker.deliveries->take(), {worker.jobs.size(), worker.jobs.size()}};
}

// Only the oldest job can have been running, and not even that if it is still uncollected.
void Router::blame(Worker& worker) {
  if (worker.jobs.size() > worker.deliveries->size() &&
      ++worker.jobs.front().losses == max_losses) {
    finish(take_oldest_job(worker), {.body = workers_lost_text_, .error = Code::workers_lost});
  }
}

void Router::remove(Worker& worker) {
  Queue<Job> newest_first;
  while (!worker.jobs.empty()) newest_first.push_front(take_oldest_job(worker));
  while (!newest_first.empty()) {
    Job job = newest_first.pop_front();
    Client& client = *job.client;
    if (client.gone) {
      drop(job);
      continue;
    }
    job.rank = --front_rank_;
    client.waiting.push_front(std::move(job));
    update_listing(client);
  }
  worker.window = 0;
  update_listing(worker);
}

void Router::admit_and_dispatch() {
  admit_waiting();
  while (!stopping_ && !ready_clients_.empty() && !free_workers_.empty()) {
    const auto [rank, client] = *ready_clients_.begin();
    if (budget_.overrun() && !is_retry(rank)) break;
    dispatch(*client, *free_workers_.front());
  }
}

void Router::wake(Peer& peer) {
  if (peer.deliveries->mark_awake()) wake_ups_.push_back(peer.deliveries);
}

void Router::post(Client& client, Reply reply) {
  client.deliveries->put(std::move(reply.message));
  client.unsent.push_back(reply.charge);
  --client.unanswered;
  wake(client);
}

void Router::post_in_order(Client& client, std::uint64_t position, Reply reply) {
  if (position != client.position_due) {
    client.out_of_order.emplace(position, std::move(reply));
    return;
  }
  post(client, std::move(reply));
  ++client.position_due;
  while (auto next = client.out_of_order.extract(client.position_due)) {
    post(client, std::move(next.mapped()));
    ++client.position_due;
  }
}

void Router::admit_waiting() {
  while (Account* account = budget_.grant_next()) wake(static_cast<Client&>(*account));
}

void Router::dispatch(Client& client, Worker& worker) {
  Job job = client.waiting.pop_front();
  ++client.with_workers;
  update_listing(client);

  worker.deliveries->put({.body = job.body});
  worker.jobs.push_back(std::move(job));
  free_workers_.splice(free_workers_.end(), free_workers_, free_workers_.begin());
  update_listing(worker);
  wake(worker);
}

Job Router::take_oldest_job(Worker& worker) {
  Job job = worker.jobs.pop_front();
  // At shutdown a client waits until no worker has one of its jobs, with or without a reply.
  if (--job.client->with_workers == 0 && stopping_) wake(*job.client);
  return job;
}

void Router::finish(const Job& job, Message reply) {
  Client& client = *job.client;
  if (client.gone) {
    drop(job);
    return;
  }
  record(job, reply.error ? describe(*reply.error) : "replied", reply.body.size());
  const Charge charge = budget_.exchange(client, job.charge, reply.body.size());
  reply.tag = job.tag;
  if (job.tag) {
    post(client, {std::move(reply), charge});
  } else {
    post_in_order(client, job.position, {std::move(reply), charge});
  }
  update_listing(client);
}

void Router::drop(const Job& job) {
  record(job, "dropped, as the client has gone", 0);
  budget_.release(*job.client, job.charge);
}

// Lists the client as ready if its first job may be dispatched. A client over its share must first
// read some replies. It may have none to read, so two kinds of job are dispatched even then: a
// retry, which later replies may be waiting behind, and a request that alone is over the share.
void Router::update_listing(Client& client) {
  std::optional<Rank> rank;
  if (!client.waiting.empty()) {
    const Job& job = client.waiting.front();
    const bool needed = is_retry(job.rank) || job.charge.bytes == client.held();
    if (needed || !budget_.over_share(client)) rank = job.rank;
  }
  if (rank == client.listed_as) return;
  if (!rank) {
    if (client.listed_as) ready_clients_.erase(*client.listed_as);
    client.listed_as.reset();
    return;
  }
  if (client.listed_as) {
    auto entry = ready_clients_.extract(*client.listed_as);  // saves an allocation for each job
    entry.key() = *rank;
    ready_clients_.insert(std::move(entry));
  } else {
    ready_clients_.emplace(*rank, &client);
  }
  client.listed_as = *rank;
}

// Lists the worker as free if its window has room. One that has answered a job before all of that
// job was sent is not free: the budget no longer counts the body, so a worker that never reads
// could make the broker hold any number of them.
void Router::update_listing(Worker& worker) {
  const bool free = worker.jobs.size() < worker.window && worker.jobs_answered <= worker.jobs_sent;
  if (free && !worker.place_among_free) {
    worker.place_among_free = free_workers_.insert(free_workers_.end(), &worker);
  } else if (!free && worker.place_among_free) {
    free_workers_.erase(*worker.place_among_free);
    worker.place_among_free.reset();
  }
}

void Router::record(const Job& job, std::string_view result, std::size_t reply_bytes) {
  if (log_) outcomes_.push_back({job.client->id, job.body.size(), result, reply_bytes});
}

}  // namespace ladder::broker
