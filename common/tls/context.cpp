#include "tls/context.hpp"

#include <fmt/format.h>
#include <openssl/err.h>

#include "net/error.hpp"
#include "tls/openssl_stream.hpp"
#include "tls/resumption.hpp"

namespace ladder::tls {
namespace {

// By default exit() makes OpenSSL free the state of every thread. A detached thread that is just
// ending frees its own too, and the process aborts. Only the first use of OpenSSL can forbid that.
SSL_CTX* new_context() {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  return SSL_CTX_new(TLS_method());
}

class OpensslContext final : public Context {
 public:
  explicit OpensslContext(const Files& files);

  std::unique_ptr<Stream> accept() const override { return std::make_unique<OpensslStream>(get()); }

  std::unique_ptr<Stream> connect(const std::string& host) const override {
    auto stream = std::make_unique<OpensslStream>(get());
    stream->start_as_client(host);
    return stream;
  }

  SSL_CTX* get() const { return context_.get(); }

 private:
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_{new_context(), SSL_CTX_free};
};

// For OpenSSL's calls that read a file, and return 1 if they could.
void check_loaded(int result, std::string_view what, const std::string& file) {
  if (result == 1) return;
  const bool is_system = ERR_SYSTEM_ERROR(ERR_peek_error());
  throw UsageError(fmt::format("cannot read {} from '{}' ({}){}", what, file, take_openssl_error(),
                               is_system ? "" : "; it must be PEM, without a password"));
}

// OpenSSL also refuses a certificate that it has read well, if it is too weak for this system.
void load_certificates(SSL_CTX* context, const std::string& file) {
  const int result = SSL_CTX_use_certificate_chain_file(context, file.c_str());
  const unsigned long error = result == 1 ? 0 : ERR_peek_error();
  const int reason = ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0;
  std::string_view weakness;
  if (reason == SSL_R_EE_KEY_TOO_SMALL)
    weakness = "the key of the certificate in '{}' is too small";
  if (reason == SSL_R_CA_KEY_TOO_SMALL) weakness = "the key of an authority in '{}' is too small";
  if (reason == SSL_R_CA_MD_TOO_WEAK)
    weakness = "the signature of a certificate in '{}' is too weak";
  if (weakness.empty()) return check_loaded(result, "a certificate", file);
  ERR_clear_error();
  throw UsageError(fmt::format(fmt::runtime(weakness), file));
}

void check_dates(const X509* certificate, const std::string& file) {
  if (X509_cmp_current_time(X509_get0_notAfter(certificate)) <= 0) {
    throw UsageError(fmt::format("the certificate in '{}' has expired; get a new one", file));
  }
  if (X509_cmp_current_time(X509_get0_notBefore(certificate)) > 0) {
    throw UsageError(
        fmt::format("the certificate in '{}' is not valid yet; check the clock", file));
  }
}

void load_identity(SSL_CTX* context, const Files& files) {
  if (files.certificate.empty() || files.key.empty()) {
    throw UsageError("a certificate and its key go together; give --tls-cert and --tls-key");
  }
  // The default would stop and ask on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  // In this order a key that does not fit is dropped, and the last check tells of it.
  check_loaded(SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM),
               "a private key", files.key);
  load_certificates(context, files.certificate);
  if (SSL_CTX_check_private_key(context) != 1) {
    ERR_clear_error();
    throw UsageError(fmt::format("the key in '{}' is not that of the certificate in '{}'",
                                 files.key, files.certificate));
  }
  check_dates(SSL_CTX_get0_certificate(context), files.certificate);
}

// A peer can pad a member's certificate with others, and then stall before it must prove that it
// has the key. Parsed, each takes over ten times its size. The verified chain keeps those that
// count.
int verify_and_drop_padding(X509_STORE_CTX* check, void* /*unused*/) {
  const int result = X509_verify_cert(check);
  STACK_OF(X509)* const sent = X509_STORE_CTX_get0_untrusted(check);
  while (sk_X509_num(sent) > 1) X509_free(sk_X509_pop(sent));
  return result;
}

OpensslContext::OpensslContext(const Files& files) {
  if (!context_) throw std::runtime_error("OpenSSL cannot start: " + take_openssl_error());
  // The system's configuration may already ask for more.
  if (SSL_CTX_get_min_proto_version(get()) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(get(), TLS1_2_VERSION);
  }
  // A second handshake, which only TLS 1.2 has, would make a write wait for input.
  SSL_CTX_set_options(get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(get(), SSL_MODE_RELEASE_BUFFERS);  // 33 KiB less for each idle connection
  // By default a chain must end in a root. As in curl, it may end in any certificate that we trust.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(get()), X509_V_FLAG_PARTIAL_CHAIN);
  if (!files.certificate.empty() || !files.key.empty()) load_identity(get(), files);
  if (!files.authority.empty()) {
    check_loaded(SSL_CTX_load_verify_file(get(), files.authority.c_str()),
                 "an authority's certificate", files.authority);
  }
}

}  // namespace

std::shared_ptr<const Context> client_context(const Files& files) {
  const auto context = std::make_shared<OpensslContext>(files);
  if (files.authority.empty()) SSL_CTX_set_default_verify_paths(context->get());
  return context;
}

std::shared_ptr<const Context> server_context(const Files& files) {
  if (files.certificate.empty()) {
    throw UsageError("a TLS server needs a certificate; give --tls-cert and --tls-key");
  }
  const auto context = std::make_shared<OpensslContext>(files);
  if (files.authority.empty()) return context;

  SSL_CTX_set_verify(context->get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Tells a browser which of its certificates to offer.
  SSL_CTX_set_client_CA_list(context->get(), SSL_load_client_CA_file(files.authority.c_str()));
  SSL_CTX_set_max_cert_list(context->get(), max_handshake_message_bytes);
  SSL_CTX_set_cert_verify_callback(context->get(), verify_and_drop_padding, nullptr);
  limit_resumption_to_valid_certificates(context->get());
  return context;
}

}  // namespace ladder::tls
