#include <cerrno>
#include <charconv>
#include <ladder/net/error.hpp>
#include <ladder/net/fd.hpp>
#include <ladder/stages.hpp>

#include "session.hpp"

constexpr std::size_t max_upstreams = 64;

// A name is looked up once, before the server starts, so no client ever waits for a name server.
static ladder::Address read_upstream(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  const std::string host = text.substr(0, colon);
  const std::string digits = colon == std::string::npos ? "" : text.substr(colon + 1);

  std::uint16_t port = 0;
  const char* const end = digits.data() + digits.size();
  const bool has_port = std::from_chars(digits.data(), end, port).ptr == end && port != 0;
  // Without brackets, the last part of an IPv6 address would be taken for the port.
  const bool has_host = !host.empty() && (host.find(':') == std::string::npos || host[0] == '[');
  if (!has_host || !has_port) {
    throw ladder::UsageError("--upstream cannot be '" + text +
                             "'; give HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080");
  }
  return ladder::resolve(host, port).front();
}

// With itself as an upstream, the proxy would fill up with its own connections, and stay full.
static bool is_this_proxy(const ladder::Address& upstream, const ladder::Address& own) {
  if (upstream.port() != own.port()) return false;
  const std::string own_text = own.to_string();
  const bool listens_everywhere =
      own_text.starts_with("[::]:") ||
      (own_text.starts_with("0.0.0.0:") && upstream.family() == AF_INET);
  if (!listens_everywhere) return upstream.to_string() == own_text;

  // A socket can be bound only to an address of this machine.
  const ladder::Fd probe(::socket(upstream.family(), SOCK_STREAM, 0));
  return ::bind(probe.get(), upstream.get(), upstream.size) == 0 || errno == EADDRINUSE;
}

// NOLINTNEXTLINE(bugprone-exception-escape): run() calls make_service, and catches what it throws.
int main(int argc, char** argv) {
  ProxySettings settings;
  std::vector<std::string> upstreams;

  const auto add_flags = [&](ladder::Flags& flags) {
    flags.texts("--upstream", "HOST:PORT", upstreams, "A server to connect to; may be repeated");
    flags.seconds("--connect-timeout", settings.connect_timeout,
                  "How long to wait for one upstream to answer; --timeout at most");
  };
  const auto make_service = [&](const ladder::ServiceSettings& usual) {
    if (upstreams.empty() || upstreams.size() > max_upstreams) {
      throw ladder::UsageError("give --upstream HOST:PORT, for 1 to 64 servers");
    }
    for (const std::string& text : upstreams) {
      settings.upstreams.push_back(read_upstream(text));
      if (is_this_proxy(settings.upstreams.back(), usual.address)) {
        throw ladder::UsageError("--upstream " + text +
                                 " is where the proxy itself listens; choose another --port");
      }
    }
    settings.timeout = usual.timeout;
    settings.log = usual.log;
    return std::make_unique<ProxyService>(settings);
  };

  const ladder::Protocol protocol{.name = "proxy",
                                  .description = "Pass each connection on to an upstream server",
                                  .port = 8000,
                                  .make_service = make_service,
                                  .add_flags = add_flags,
                                  .sends_files = false,
                                  .outgoing_per_client = 1};
  return ladder::run(argc, argv, {protocol});
}
