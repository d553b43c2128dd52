// Who gets through a handshake, and what it may cost. Both sides are in memory.

#include <gtest/gtest.h>
#include <malloc.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <optional>

#include "net/error.hpp"
#include "tls/hello_check.hpp"
#include "tls/stream.hpp"

static std::optional<std::time_t> pretended_time;

// Takes the place of the C library's. OpenSSL calls it to check a certificate's dates.
extern "C" std::time_t time(std::time_t* copy) noexcept {
  using std::chrono::system_clock;
  const std::time_t now = pretended_time.value_or(system_clock::to_time_t(system_clock::now()));
  if (copy != nullptr) *copy = now;
  return now;
}

namespace ladder::tls {
namespace {

using namespace std::string_literals;

std::size_t openssl_bytes = 0;

void counting_free(void* memory, const char* /*file*/, int /*line*/) {
  openssl_bytes -= ::malloc_usable_size(memory);
  std::free(memory);
}

void* counting_realloc(void* memory, std::size_t size, const char* /*file*/, int /*line*/) {
  openssl_bytes -= ::malloc_usable_size(memory);
  memory = std::realloc(memory, size);
  openssl_bytes += ::malloc_usable_size(memory);
  return memory;
}

void* counting_malloc(std::size_t size, const char* file, int line) {
  return counting_realloc(nullptr, size, file, line);
}

// OpenSSL allows this only before its first allocation.
const bool counts_bytes =
    CRYPTO_set_mem_functions(counting_malloc, counting_realloc, counting_free) == 1;

std::string pem(const std::string& name) {
  return CERTIFICATES + name + ".pem";
}

std::string key(const std::string& name) {
  return CERTIFICATES + name + ".key";
}

Files files(const std::string& name, const std::string& trusted) {
  return {.certificate = pem(name), .key = key(name), .authority = pem(trusted)};
}

// Gives a Stream some bytes, and returns its answer.
std::string answer_of(Stream& stream, std::string_view bytes) {
  std::array<char, record_bytes> plain;
  stream.received(bytes);
  while (stream.read(plain) > 0) continue;
  std::string answer(stream.output());
  stream.sent(answer.size());
  return answer;
}

// What `action` fails with, or "" if it succeeds.
template <typename Action>
std::string failure_of(Action action) {
  try {
    action();
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

std::string failure_between(const Files& client_files, const Files& server_files,
                            const std::string& host = "localhost") {
  const auto client = client_context(client_files)->connect(host);
  const auto server = server_context(server_files)->accept();
  return failure_of([&] {
    for (std::string bytes; !server->established();) {
      bytes = answer_of(*server, answer_of(*client, bytes));
    }
  });
}

bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

TEST(Trust, AnIntermediateAuthorityAdmitsThoseBelowItAndNoOthers) {
  const Files below = files("below-intermediate", "intermediate");
  EXPECT_EQ(failure_between(below, below), "");
  EXPECT_PRED2(contains, failure_between(files("client", "intermediate"), below), "not accepted");
  EXPECT_PRED2(contains, failure_between(below, files("server", "intermediate")), "not accepted");
}

TEST(Trust, NamesMatchAsInCurl) {
  const auto failure_as = [](const std::string& host) {
    return failure_between(files("client", "authority"), files("wildcards", "authority"), host);
  };
  EXPECT_EQ(failure_as("ab.whole.invalid"), "");
  EXPECT_EQ(failure_as("ab.whole.invalid."), "");
  EXPECT_PRED2(contains, failure_as("ab.part.invalid"), "hostname mismatch");
}

TEST(Trust, AKeyThatIsTooSmallIsNamedAsThatAlone) {
  EXPECT_EQ(failure_of([] { server_context(files("small", "authority")); }),
            "the key of the certificate in '" + pem("small") + "' is too small");
}

std::shared_ptr<X509> certificate(const std::string& name) {
  const std::shared_ptr<BIO> file(BIO_new_file(pem(name).c_str(), "r"), BIO_free);
  return {PEM_read_bio_X509(file.get(), nullptr, nullptr, nullptr), X509_free};
}

using SavedSession = std::shared_ptr<SSL_SESSION>;

// OpenSSL's own client, which can do what ours does not. It verifies nothing.
class OtherClient {
 public:
  OtherClient(const std::string& name, int version) {
    SSL_use_certificate_chain_file(ssl(), pem(name).c_str());
    SSL_use_PrivateKey_file(ssl(), key(name).c_str(), SSL_FILETYPE_PEM);
    SSL_set_max_proto_version(ssl(), version);
    SSL_set_bio(ssl(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_connect_state(ssl());
  }
  OtherClient(const OtherClient&) = delete;
  // Without this, OpenSSL would not resume the session.
  ~OtherClient() { SSL_set_shutdown(ssl(), SSL_SENT_SHUTDOWN); }

  SSL* ssl() const { return ssl_.get(); }
  SavedSession session() const { return {SSL_get1_session(ssl()), SSL_SESSION_free}; }

  // Adds needless certificates to its chain, of about that size in all.
  void pad_chain(std::size_t bytes) const {
    const std::shared_ptr<X509> padding = certificate("stranger");
    for (std::size_t i = 0; i < bytes / i2d_X509(padding.get(), nullptr); ++i) {
      SSL_add1_chain_cert(ssl(), padding.get());
    }
  }

  std::string answer_to(const std::string& bytes) const {
    BIO_write(SSL_get_rbio(ssl()), bytes.data(), static_cast<int>(bytes.size()));
    char plain = 0;
    SSL_read(ssl(), &plain, 1);
    std::string answer(BIO_ctrl_pending(SSL_get_wbio(ssl())), '\0');
    BIO_read(SSL_get_wbio(ssl()), answer.data(), static_cast<int>(answer.size()));
    return answer;
  }

  std::string failure_with(const Context& context) const {
    const auto server = context.accept();
    return failure_of([&] {
      std::string bytes;
      for (int round = 0; round < 4; ++round) bytes = answer_of(*server, answer_to(bytes));
      if (!server->established()) throw Failure("the handshake does not end");
      server->end_output();  // Otherwise OpenSSL would drop the session from its cache.
    });
  }

 private:
  std::shared_ptr<SSL_CTX> context_{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  std::shared_ptr<SSL> ssl_{SSL_new(context_.get()), SSL_free};
};

std::time_t expiry_of(const std::string& name) {
  std::tm date{};
  ASN1_TIME_to_tm(X509_get0_notAfter(certificate(name).get()), &date);
  return ::timegm(&date);
}

class Resumption : public testing::TestWithParam<int> {
 protected:
  ~Resumption() override { pretended_time.reset(); }

  // Connects with the last session, if there is one, and keeps the new one.
  std::string visit(const std::string& name, std::uint64_t options = 0) {
    const OtherClient client(name, GetParam());
    SSL_set_options(client.ssl(), options);
    SSL_set_session(client.ssl(), session_.get());
    std::string failure = client.failure_with(*server_);
    if (!failure.empty()) return failure;
    session_ = client.session();
    return SSL_session_reused(client.ssl()) == 1 ? "resumed" : "verified";
  }

  void expect_resumption_until(const std::string& name, std::time_t expiry) {
    pretended_time = expiry - 60;
    EXPECT_EQ(visit(name), "verified");
    EXPECT_EQ(visit(name), "resumed");
    EXPECT_EQ(visit(name), "resumed");
    pretended_time = expiry + 1;
    EXPECT_PRED2(contains, visit(name), "has expired");
  }

 private:
  const std::shared_ptr<const Context> server_ = server_context(files("server", "authority"));
  SavedSession session_;
};
INSTANTIATE_TEST_SUITE_P(, Resumption, testing::Values(TLS1_2_VERSION, TLS1_3_VERSION));

TEST_P(Resumption, EndsWithTheClientsCertificateAndANewOneGetsIn) {
  expect_resumption_until("brief", expiry_of("brief"));
  EXPECT_EQ(visit("client"), "verified");
}

TEST_P(Resumption, EndsWithAnIntermediateCertificate) {
  expect_resumption_until("below-intermediate", expiry_of("intermediate"));
}

TEST_P(Resumption, EndsForAClientThatTakesNoTicket) {
  pretended_time = expiry_of("brief") - 60;
  EXPECT_EQ(visit("brief", SSL_OP_NO_TICKET), "verified");
  pretended_time = expiry_of("brief") + 1;
  EXPECT_PRED2(contains, visit("brief", SSL_OP_NO_TICKET), "has expired");
}

class HandshakeLimit : public testing::Test {
 protected:
  // The start of a hello of that size, in one record or with a record for each byte.
  static std::string hello_start(std::size_t size, bool cut) {
    const std::string header{1, static_cast<char>(size >> 16), static_cast<char>(size >> 8),
                             static_cast<char>(size)};
    if (!cut) return "\x16\x03\x03\x00\x04"s + header;
    std::string records;
    for (const char byte : header) records += "\x16\x03\x03\x00\x01"s + byte;
    return records;
  }

  static std::string failure_after(Stream& server, const std::string& bytes) {
    return failure_of([&] {
      for (const char& byte : bytes) answer_of(server, {&byte, 1});
    });
  }

  const std::shared_ptr<const Context> context = server_context(files("server", "authority"));
};

TEST_F(HandshakeLimit, AHelloThatAnnouncesTooMuchGetsAnAlertHoweverItIsCut) {
  for (const bool cut : {false, true}) {
    EXPECT_EQ(failure_after(*context->accept(), hello_start(16384, cut)), "");
    const auto server = context->accept();
    EXPECT_PRED2(contains, failure_after(*server, hello_start(16385, cut)), "hello is over");
    const auto client = client_context({})->connect("localhost");
    EXPECT_PRED2(contains, failure_after(*client, std::string(server->output())), "refused us");
  }
}

TEST_F(HandshakeLimit, ASecondHelloHasTheSameLimit) {
  // Its first hello has a key for a group that does not exist, so the server asks for another.
  const auto first_hello = [](const OtherClient& client) {
    SSL_set1_groups_list(client.ssl(), "P-384:P-256");
    std::string hello = client.answer_to("");
    const std::size_t groups = hello.find("\x00\x04\x00\x18\x00\x17"s);
    const std::size_t share = hello.find("\x00\x18\x00\x61\x04"s);
    hello.at(groups + 3) = hello.at(share + 1) = '\x70';
    return hello;
  };
  const auto server = context->accept();
  const std::string retry = answer_of(*server, first_hello(OtherClient("client", TLS1_3_VERSION)));
  ASSERT_PRED2(contains, retry, "\xcf\x21\xad\x74") << "the mark of a HelloRetryRequest";
  const std::string change_cipher_spec = "\x14\x03\x03\x00\x01\x01"s;
  EXPECT_PRED2(contains, failure_after(*server, change_cipher_spec + hello_start(16385, true)),
               "hello is over");
}

TEST_F(HandshakeLimit, SoHaveAClientsCertificates) {
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    for (const std::size_t bytes : {14'000, 17'000}) {
      const OtherClient client("client", version);
      client.pad_chain(bytes);
      EXPECT_EQ(client.failure_with(*context),
                bytes < max_handshake_message_bytes ? "" : "excessive message size");
    }
  }
}

TEST_F(HandshakeLimit, APeerThatStallsAfterTheLargestMessagesHoldsNoMoreThanIsStated) {
  ASSERT_TRUE(counts_bytes);
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    const OtherClient client("client", version);
    // OpenSSL 3.5 would add a post-quantum key of over 1 KB, and the hello would pass the limit.
    SSL_set1_groups_list(client.ssl(), "P-256");
    const std::vector<unsigned char> protocols(15'000, 9);  // each a length and 9 bytes
    SSL_set_alpn_protos(client.ssl(), protocols.data(), protocols.size());
    client.pad_chain(15'000);
    auto server = context->accept();
    const std::string last = client.answer_to(answer_of(*server, client.answer_to("")));
    answer_of(*server, last.substr(0, last.size() - 1));
    ASSERT_FALSE(server->established());

    const std::size_t with_server = openssl_bytes;
    server.reset();
    EXPECT_LT(with_server - openssl_bytes, 128 * 1024U);
  }
}

}  // namespace
}  // namespace ladder::tls
