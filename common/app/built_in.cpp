#include "app/built_in.hpp"

#include <fmt/format.h>
#include <malloc.h>

#include "broker/frame.hpp"
#include "broker/service.hpp"
#include "http/service.hpp"

namespace ladder {
namespace {

constexpr std::size_t kibibyte = 1024;
constexpr std::size_t gibibyte = kibibyte * kibibyte * kibibyte;

std::string http_needs_tls() {
  const std::string_view text = "This port needs TLS. Start the address with https://.\n";
  return fmt::format(
      "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n"
      "Connection: close\r\n\r\n{}",
      text.size(), text);
}

Protocol http_protocol() {
  const auto root = std::make_shared<std::optional<std::string>>();
  const auto make_service = [root](const ServiceSettings& usual) {
    return http::make_service({.root = *root,
                               .timeout = usual.timeout,
                               .log = usual.log,
                               .cache_bytes = usual.cache_bytes});
  };
  const auto add_flags = [root](Flags& flags) {
    flags.text("--root", "DIR", *root, "Folder to serve; without it, one compiled-in page at /");
  };
  return {.name = "http",
          .description = "Serve static files",
          .port = 8080,
          .make_service = make_service,
          .add_flags = add_flags,
          .has_cache = true,
          .needs_tls = http_needs_tls(),
          .client_speaks_first = true};
}

struct BrokerFlags {
  broker::Settings settings;
  std::string channel;
};

void add_broker_flags(Flags& flags, std::string& channel, broker::Settings& settings) {
  flags.seconds("--job-timeout", settings.job_timeout,
                "A worker is lost when a job has been its oldest for this long");
  flags.size("--max-message", settings.max_message, 1, gibibyte, "Largest body");
  flags.size("--max-buffered", settings.max_buffered, 2, 1024 * gibibyte,
             "Bound on requests and replies held; at least twice --max-message");
  flags.choice("--channel", channel, {"mutex", "mwcas"}, "The broadcast channel behind topics");
  flags.number("--topic-capacity", settings.topic_capacity, 1, 65536,
               "Events that a topic keeps for slow subscribers; rounded up to a power of two");
  flags.size("--max-topic-bytes", settings.max_topic_bytes, 128 * kibibyte, 1024 * gibibyte,
             "Bound on events kept; past it, subscribers furthest behind are disconnected");
}

// A message is often allocated on one thread and freed on another. With a heap for each thread,
// which is glibc's default, one could run out while another's heap is almost empty.
void share_one_heap() {
  ::mallopt(M_ARENA_MAX, 1);
}

std::string broker_needs_tls() {
  const std::string text = "this broker needs TLS; give ladder-mq --tls-ca, or set Options::tls";
  const auto start = broker::FrameStart::goodbye(broker::Code::bad_frame, text.size());
  return std::string(start.bytes()) + text;
}

Protocol broker_protocol() {
  const auto own = std::make_shared<BrokerFlags>();
  const auto make_service = [own](const ServiceSettings& usual) {
    broker::Settings settings = own->settings;
    settings.timeout = usual.timeout;
    settings.log = usual.log;
    settings.channel = own->channel == "mutex" ? broker::Channel::mutex : broker::Channel::mwcas;
    share_one_heap();  // before any other thread starts
    return broker::make_service(settings);
  };
  return {
      .name = "broker",
      .description = "Pass requests to workers, and events to subscribers",
      .port = 5555,
      .make_service = make_service,
      .add_flags = [own](Flags& flags) { add_broker_flags(flags, own->channel, own->settings); },
      .needs_tls = broker_needs_tls(),
      .sends_files = false};
}

}  // namespace

std::vector<Protocol> built_in_protocols() {
  return {http_protocol(), broker_protocol()};
}

}  // namespace ladder
