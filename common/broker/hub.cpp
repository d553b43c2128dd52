#include "broker/hub.hpp"

#include <fmt/format.h>

#include <string>
#include <utility>

#include "broker/peer_session.hpp"
#include "net/error.hpp"
#include "net/log.hpp"
#include "net/spare_memory.hpp"

namespace ladder::broker {
namespace {

constexpr std::size_t mib = std::size_t{1} << 20;
constexpr std::size_t bytes_between_memory_checks = mib;

// As memory runs out, large requests are refused first, then small ones, and last the replies,
// which let the broker free memory. A large request leaves room for a reply of its own size.
std::size_t bytes_to_leave(std::size_t body_bytes, bool from_client) {
  if (!from_client) return 3 * mib;
  return body_bytes <= small_body_bytes ? 6 * mib : 9 * mib + body_bytes;
}

}  // namespace

std::unique_ptr<Service> make_service(const Settings& settings) {
  if (settings.max_buffered / 2 < settings.max_message) {
    throw UsageError(
        fmt::format("--max-buffered ({} bytes) must be at least twice --max-message ({} bytes); "
                    "raise the first or lower the second",
                    settings.max_buffered, settings.max_message));
  }
  return std::make_unique<Hub>(settings);
}

std::unique_ptr<Session> Hub::open_session(Waker waker) {
  return std::make_unique<PeerSession>(*this, ++last_id_, std::move(waker));
}

bool Hub::has_memory_for(Kind kind, std::size_t body_bytes, bool from_client) {
  // Every subscription is checked, because it costs far more than its frame.
  const std::size_t cost =
      kind == Kind::subscribe ? bytes_between_memory_checks : body_bytes + bookkeeping_bytes;
  if ((bytes_since_memory_check_ += cost) < bytes_between_memory_checks) return true;

  const std::size_t needed = body_bytes + bytes_to_leave(body_bytes, from_client);
  if (!has_spare_memory(needed)) {
    pool_.drop_spares();
    if (!has_spare_memory(needed)) return false;
  }
  bytes_since_memory_check_ = 0;
  return true;
}

void Hub::log(PeerId peer, const Goodbye& goodbye) const {
  if (!settings_.log) return;
  write_log(fmt::format("peer {}: goodbye {}: {}\n", peer, static_cast<unsigned>(goodbye.code),
                        goodbye.text));
}

void RouterLock::unlock() {
  if (!lock_.owns_lock()) return;
  hub_.router_.admit_and_dispatch();
  const std::vector<Outcome> outcomes = hub_.router_.take_outcomes();
  const std::vector<std::shared_ptr<DeliveryQueue>> wake_ups = hub_.router_.take_wake_ups();
  hub_.has_waiting_clients_ = hub_.router_.budget().has_waiting_clients();
  hub_.router_bytes_ = hub_.router_.budget().used();
  ++hub_.times_locked_;
  lock_.unlock();

  for (const std::shared_ptr<DeliveryQueue>& queue : wake_ups) queue->wake();
  hub_.note_memory();
  if (outcomes.empty()) return;
  std::string lines;
  for (const Outcome& outcome : outcomes) {
    lines += fmt::format("peer {}: request {} B, reply {} B: {}\n", outcome.client,
                         outcome.request_bytes, outcome.reply_bytes, outcome.result);
  }
  write_log(lines);
}

}  // namespace ladder::broker
