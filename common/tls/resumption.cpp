#include "tls/resumption.hpp"

#include <algorithm>
#include <cstring>
#include <ctime>
#include <limits>

namespace ladder::tls {
namespace {

// A ticket is a session that the server has encrypted, and gives to the client to keep. We add to
// it the time at which the chain expires. A resumed session hands that on to its own tickets.
int add_expiry_to_ticket(SSL* ssl, void* /*unused*/) {
  if (SSL_session_reused(ssl) == 1) return 1;
  const STACK_OF(X509)* const chain = SSL_get0_verified_chain(ssl);
  if (chain == nullptr) return 0;
  std::time_t expiry = std::numeric_limits<std::time_t>::max();
  for (int i = 0; i < sk_X509_num(chain); ++i) {
    std::tm date{};
    if (ASN1_TIME_to_tm(X509_get0_notAfter(sk_X509_value(chain, i)), &date) != 1) return 0;
    expiry = std::min(expiry, ::timegm(&date));
  }
  return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), &expiry, sizeof expiry);
}

bool has_expired(SSL_SESSION* session) {
  void* data = nullptr;
  std::size_t size = 0;
  std::time_t expiry = 0;
  SSL_SESSION_get0_ticket_appdata(session, &data, &size);
  if (size == sizeof expiry) std::memcpy(&expiry, data, size);
  return std::time(nullptr) >= expiry;
}

// A ticket that is ignored leads to a whole handshake, in which the client must show a certificate.
SSL_TICKET_RETURN judge_ticket(SSL* /*ssl*/, SSL_SESSION* session, const unsigned char* /*key*/,
                               std::size_t /*key_size*/, SSL_TICKET_STATUS status,
                               void* /*unused*/) {
  const bool is_ours = status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW;
  if (!is_ours || has_expired(session)) return SSL_TICKET_RETURN_IGNORE_RENEW;
  return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

}  // namespace

void limit_resumption_to_valid_certificates(SSL_CTX* context) {
  // Without a name for its sessions, a server that verifies fails each client that resumes one.
  const unsigned char name[] = "ladder";
  SSL_CTX_set_session_id_context(context, name, sizeof name);
  SSL_CTX_set_session_ticket_cb(context, add_expiry_to_ticket, judge_ticket, nullptr);
  // TLS 1.2 can also resume from a cache in the server, which would pass by that check.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
}

}  // namespace ladder::tls
