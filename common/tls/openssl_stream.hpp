#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>

#include "tls/hello_check.hpp"
#include "tls/stream.hpp"

namespace ladder::tls {

/// A Stream on two memory BIOs. A BIO is OpenSSL's name for a source or a sink of bytes.
class OpensslStream final : public Stream {
 public:
  /// A server's side. Throws std::bad_alloc.
  explicit OpensslStream(SSL_CTX* context);
  /// Makes it a client's side, and starts the handshake. Throws Failure.
  void start_as_client(const std::string& host);

  void received(std::string_view bytes) override;
  std::size_t read(std::span<char> plain) override;
  std::size_t write(std::span<const iovec> pieces) override;
  void end_output() override;
  std::string_view output() override;
  void sent(std::size_t bytes) override;
  std::size_t unsent() const override;
  bool established() const override { return established_; }
  bool input_ended() const override { return input_ended_; }
  std::string peer_name() const override;

 private:
  [[noreturn]] void refuse_large_hello();
  void write_record(std::string_view plain);
  void collect_output();
  Failure failure() const;

  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  BIO* from_socket_;  // ssl_ owns both
  BIO* to_socket_;
  // A BIO moves its bytes as it grows, so a send gets them from here.
  std::string output_;
  std::size_t output_sent_ = 0;
  int first_byte_ = -1;
  HelloCheck hello_check_;
  bool established_ = false;
  bool input_ended_ = false;
};

/// The cause of this thread's oldest OpenSSL error. It empties the thread's queue of errors.
std::string take_openssl_error();

}  // namespace ladder::tls
