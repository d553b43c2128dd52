#include "tls/openssl_stream.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "net/error.hpp"

namespace ladder::tls {

std::string take_openssl_error() {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return error_text(ERR_GET_REASON(error));
  const char* const reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "OpenSSL gives no reason";
}

OpensslStream::OpensslStream(SSL_CTX* context)
    : ssl_(SSL_new(context), SSL_free),
      from_socket_(BIO_new(BIO_s_mem())),
      to_socket_(BIO_new(BIO_s_mem())) {
  if (!ssl_ || from_socket_ == nullptr || to_socket_ == nullptr) {
    BIO_free(from_socket_);
    BIO_free(to_socket_);
    throw std::bad_alloc();
  }
  SSL_set_bio(ssl_.get(), from_socket_, to_socket_);
  SSL_set_accept_state(ssl_.get());
}

void OpensslStream::start_as_client(const std::string& host) {
  SSL* const ssl = ssl_.get();
  SSL_set_connect_state(ssl);
  SSL_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
  // Without a name to check, any certificate from the authority would do, even another client's.
  const bool is_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) == 1;
  // As in curl, a final dot is no part of the name, and `*` stands only for a whole label.
  const std::string name = host.ends_with('.') ? host.substr(0, host.size() - 1) : host;
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (!is_address && (name.empty() || SSL_set1_host(ssl, name.c_str()) != 1 ||
                      SSL_set_tlsext_host_name(ssl, name.c_str()) != 1)) {
    throw Failure("a certificate cannot name the host '" + host + "'");
  }
  ERR_clear_error();
  if (SSL_get_error(ssl, SSL_do_handshake(ssl)) != SSL_ERROR_WANT_READ) throw failure();
}

void OpensslStream::received(std::string_view bytes) {
  if (bytes.empty()) return;
  if (first_byte_ < 0) first_byte_ = static_cast<unsigned char>(bytes.front());
  // Once TLS 1.2 is agreed, no hello can follow, and a handshake record may be encrypted.
  const bool may_be_hello = !established_ && SSL_version(ssl_.get()) != TLS1_2_VERSION;
  if (may_be_hello && SSL_is_server(ssl_.get()) == 1) hello_check_.scan(bytes);
  if (BIO_write(from_socket_, bytes.data(), static_cast<int>(bytes.size())) <= 0) {
    throw std::bad_alloc();
  }
}

std::size_t OpensslStream::read(std::span<char> plain) {
  SSL* const ssl = ssl_.get();
  if (input_ended_ || (BIO_ctrl_pending(from_socket_) == 0 && SSL_pending(ssl) == 0)) return 0;
  if (first_byte_ != SSL3_RT_HANDSHAKE && first_byte_ != SSL3_RT_ALERT) throw NotTls();
  if (hello_check_.too_large()) refuse_large_hello();

  ERR_clear_error();  // SSL_get_error() looks at a queue that all of a thread's connections share
  std::size_t got = 0;
  const int outcome = SSL_get_error(ssl, SSL_read_ex(ssl, plain.data(), plain.size(), &got));
  input_ended_ = outcome == SSL_ERROR_ZERO_RETURN;
  if (outcome != SSL_ERROR_NONE && outcome != SSL_ERROR_WANT_READ && !input_ended_) throw failure();
  established_ = established_ || got > 0 || SSL_is_init_finished(ssl) == 1;
  return got;
}

// OpenSSL has no call that sends an alert. This is the one that it sends past its own limit.
void OpensslStream::refuse_large_hello() {
  constexpr std::array<unsigned char, 7> alert{
      SSL3_RT_ALERT, 3, 3, 0, 2, SSL3_AL_FATAL, SSL3_AD_ILLEGAL_PARAMETER};
  BIO_write(to_socket_, alert.data(), alert.size());
  throw Failure(
      fmt::format("the other side's hello is over {} bytes", max_handshake_message_bytes));
}

// Each record has a fixed cost, so small pieces are joined into one.
std::size_t OpensslStream::write(std::span<const iovec> pieces) {
  std::array<char, record_bytes> record;
  std::size_t filled = 0;
  std::size_t taken = 0;
  for (const iovec& piece : pieces) {
    std::string_view rest(static_cast<const char*>(piece.iov_base),
                          std::min(piece.iov_len, batch_bytes - taken));
    taken += rest.size();
    while (!rest.empty()) {
      const std::size_t size = std::min(rest.size(), record_bytes - filled);
      if (size == record_bytes) {
        write_record(rest.substr(0, size));
      } else {
        filled += rest.copy(record.data() + filled, size);
      }
      if (filled == record_bytes) write_record({record.data(), std::exchange(filled, 0)});
      rest.remove_prefix(size);
    }
  }
  if (filled > 0) write_record({record.data(), filled});
  return taken;
}

void OpensslStream::write_record(std::string_view plain) {
  // A memory BIO takes any amount, so the write is never short.
  if (SSL_write(ssl_.get(), plain.data(), static_cast<int>(plain.size())) <= 0) throw failure();
  collect_output();  // after each record, because a BIO keeps the largest size that it has had
}

void OpensslStream::end_output() {
  if (!established_ || (SSL_get_shutdown(ssl_.get()) & SSL_SENT_SHUTDOWN) != 0) return;
  SSL_shutdown(ssl_.get());
  ERR_clear_error();
}

std::string_view OpensslStream::output() {
  if (output_.empty()) collect_output();
  return std::string_view(output_).substr(output_sent_);
}

void OpensslStream::sent(std::size_t bytes) {
  output_sent_ += bytes;
  if (output_sent_ < output_.size()) return;
  std::string().swap(output_);  // an idle connection keeps no buffer here
  output_sent_ = 0;
}

std::size_t OpensslStream::unsent() const {
  return output_.size() - output_sent_ + BIO_ctrl_pending(to_socket_);
}

std::string OpensslStream::peer_name() const {
  const X509* const certificate = SSL_get0_peer_certificate(ssl_.get());
  if (!established_ || certificate == nullptr) return {};
  const X509_NAME* const subject = X509_get_subject_name(certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (index < 0) return {};

  unsigned char* text = nullptr;
  const ASN1_STRING* const name = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index));
  const int size = ASN1_STRING_to_UTF8(&text, name);
  if (size < 0) return {};
  const auto free_text = [](unsigned char* bytes) { OPENSSL_free(bytes); };
  const std::unique_ptr<unsigned char, decltype(free_text)> owner(text);
  return {text, text + size};
}

void OpensslStream::collect_output() {
  const std::size_t old_size = output_.size();
  const std::size_t more = BIO_ctrl_pending(to_socket_);
  output_.resize(old_size + more);
  BIO_read(to_socket_, output_.data() + old_size, static_cast<int>(more));
}

Failure OpensslStream::failure() const {
  const bool is_alert = ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_SSL &&
                        ERR_GET_REASON(ERR_peek_error()) >= SSL_AD_REASON_OFFSET;
  const std::string reason = take_openssl_error();
  if (const long verdict = SSL_get_verify_result(ssl_.get()); verdict != X509_V_OK) {
    return Failure(std::string("the other side's certificate is not accepted: ") +
                   X509_verify_cert_error_string(verdict));
  }
  return Failure(is_alert ? "the other side refused us: " + reason : reason);
}

}  // namespace ladder::tls
