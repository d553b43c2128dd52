#pragma once

#include <memory>
#include <string_view>

#include "net/session.hpp"
#include "net/surroundings.hpp"
#include "tls/service.hpp"
#include "tls/stream.hpp"

namespace ladder::tls {

/// A Session around another Session. To the stage it is a protocol, and to the protocol a stage.
/// The inner Session gets its first call when the handshake is over, and so never serves a peer
/// whose certificate has not been checked.
class TlsSession final : public Session, private Surroundings {
 public:
  /// `settings` must outlive it.
  TlsSession(std::unique_ptr<Session> inner, const Settings& settings);

  Output output() override;
  void sent(std::size_t bytes) override;
  void peer_read(TimePoint when) override;

 private:
  Step plan(TimePoint now) override;
  void on_input(std::string_view bytes) override;
  void on_end_of_input() override;
  void on_stop() override;

  // The inner Session's surroundings are ours, with the name in the peer's certificate.
  std::string peer_name() const override { return stream_->peer_name(); }
  std::optional<Address> peer_address() const override { return surroundings().peer_address(); }
  bool peer_has_reset() const override;
  void connect(const Address& address, Duration timeout, OpenSession open) override;
  bool submit(std::shared_ptr<PoolWork> work) override;

  Step plan_handshake(TimePoint now);
  Step plan_traffic(TimePoint now);
  Step plan_ending(TimePoint now);
  void decrypt();
  void start_inner();
  void encrypt();
  void end(Ending ending);
  void fail(std::string_view reason);

  const Settings& settings_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Session> inner_;  // null once only our last bytes are left to send

  std::size_t bytes_since_plain_text_ = 0;  // of input
  bool inner_has_started_ = false;
  bool inner_has_output_ = false;
  // What is unsent of the batch, in the inner Session's bytes and in the socket's.
  std::size_t plain_left_ = 0;
  std::size_t encrypted_left_ = 0;
  std::string_view refusal_;    // the rest of what we say to a peer that does not speak TLS
  TimePoint deadline_ = never;  // of the handshake, and later of the last bytes
  Ending inner_ending_;
};

}  // namespace ladder::tls
