#pragma once

#include <openssl/ssl.h>

namespace ladder::tls {

/// For a server that verifies its clients. A client that resumes a session shows no certificate.
/// This lets it resume only until the first certificate of its chain expires.
void limit_resumption_to_valid_certificates(SSL_CTX* context);

}  // namespace ladder::tls
