// What the Session inside TLS learns of its peer. Both sides are in memory.

#include <gtest/gtest.h>

#include <array>
#include <optional>

#include "../scripted_session.hpp"
#include "tls/tls_session.hpp"

namespace ladder::tls {
namespace {

struct Asking : test::ScriptedSession {
  Step plan(TimePoint now) override {
    if (!name) name = surroundings().peer_name();
    return ScriptedSession::plan(now);
  }
  std::optional<std::string> name;
};

// Returns the name that the inner Session finds in its first plan().
std::optional<std::string> name_seen(const std::string& trusted_by_server) {
  const std::string folder = CERTIFICATES;
  const Files client_files{folder + "client.pem", folder + "client.key", folder + "authority.pem"};
  const Files server_files{folder + "server.pem", folder + "server.key", trusted_by_server};
  const Settings settings{.context = server_context(server_files)};
  auto owned = std::make_unique<Asking>();
  const Asking& inner = *owned;
  TlsSession server(std::move(owned), settings);
  const std::unique_ptr<Stream> client = client_context(client_files)->connect("localhost");

  std::array<char, record_bytes> plain;
  server.next();
  while (client->unsent() > 0) {
    server.received(client->output());
    client->sent(client->output().size());
    while (server.next().send) {
      const iovec piece = server.output().pieces().front();
      client->received({static_cast<const char*>(piece.iov_base), piece.iov_len});
      server.sent(piece.iov_len);
      client->read(plain);
    }
  }
  return inner.name;
}

TEST(PeerName, IsTheCertificatesCommonNameFromTheFirstPlanOn) {
  EXPECT_EQ(name_seen(CERTIFICATES "authority.pem"), "client");
}

TEST(PeerName, IsEmptyIfTheServerAsksForNoCertificate) {
  EXPECT_EQ(name_seen(""), "");
}

}  // namespace
}  // namespace ladder::tls
