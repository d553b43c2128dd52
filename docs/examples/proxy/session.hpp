#pragma once

#include <atomic>
#include <ladder/net/address.hpp>
#include <ladder/net/log.hpp>
#include <string>
#include <vector>

#include "relay.hpp"

/// How long a client waits before it asks again, if the proxy has no room for its upstream.
inline constexpr ladder::Duration no_room_pause = std::chrono::milliseconds(100);

struct ProxySettings {
  std::vector<ladder::Address> upstreams;
  ladder::Duration timeout = std::chrono::seconds(30);
  ladder::Duration connect_timeout = std::chrono::seconds(5);
  bool log = false;
};

class UpstreamSession final : public Relay {
 public:
  UpstreamSession(const std::shared_ptr<Link>& link, ladder::Waker waker, ladder::Duration timeout)
      : Relay(link, link->upstream, link->client, std::move(waker), timeout) {}

 private:
  ladder::Step plan(ladder::TimePoint now) override {
    const std::lock_guard lock(link()->mutex);
    return relay(now);
  }
};

/// Also finds its upstream. It tries each once, starting with number `first`.
class ClientSession final : public Relay {
 public:
  ClientSession(const std::shared_ptr<Link>& link, ladder::Waker waker,
                const ProxySettings& settings, std::size_t first)
      : Relay(link, link->client, link->upstream, std::move(waker), settings.timeout),
        settings_(settings),
        first_(first) {}

 private:
  ladder::Step plan(ladder::TimePoint now) override {
    const std::lock_guard lock(link()->mutex);
    const std::error_code error = std::exchange(link()->connect_error, {});
    if (error) choose_next_try(error, now);
    if (now >= connect_at_) connect();

    ladder::Step step = relay(now);
    step.deadline = std::min(step.deadline, connect_at_);
    return step;
  }

  void connect() {
    connect_at_ = ladder::never;
    log("connecting");
    const auto open = [shared = link(), timeout = settings_.timeout](ladder::Waker waker) {
      return std::make_unique<UpstreamSession>(shared, std::move(waker), timeout);
    };
    // The connect must fail before the upstream's Session gives up, or we would try no other.
    const ladder::Duration limit = std::min(settings_.connect_timeout, settings_.timeout);
    surroundings().connect(upstream(), limit, open);
  }

  void choose_next_try(std::error_code error, ladder::TimePoint now) {
    log(error.message());
    // The upstream is not at fault. Connections of clients that have just left still have the room.
    if (error == std::errc::too_many_files_open && time_paused_ < settings_.timeout) {
      time_paused_ += no_room_pause;
      connect_at_ = now + no_room_pause;
      return;
    }

    ++failures_;
    if (failures_ < settings_.upstreams.size()) {
      connect_at_ = now;
    } else {
      link()->upstream.is_gone = true;
    }
  }

  const ladder::Address& upstream() const {
    return settings_.upstreams[(first_ + failures_) % settings_.upstreams.size()];
  }

  void log(const std::string& event) const {
    if (!settings_.log) return;
    const std::optional<ladder::Address> peer = surroundings().peer_address();
    const std::string client = peer ? peer->to_string() : "-";
    ladder::write_log(client + " -> " + upstream().to_string() + ": " + event + "\n");
  }

  const ProxySettings& settings_;
  const std::size_t first_;
  std::size_t failures_ = 0;
  ladder::TimePoint connect_at_ = ladder::TimePoint::min();
  ladder::Duration time_paused_{};
};

/// Gives the upstreams to the clients in turn.
class ProxyService final : public ladder::Service {
 public:
  explicit ProxyService(ProxySettings settings) : settings_(std::move(settings)) {}

  std::unique_ptr<ladder::Session> open_session(ladder::Waker waker) override {
    const auto link = std::make_shared<Link>();
    return std::make_unique<ClientSession>(link, std::move(waker), settings_, clients_++);
  }

 private:
  const ProxySettings settings_;
  std::atomic<std::size_t> clients_ = 0;
};
