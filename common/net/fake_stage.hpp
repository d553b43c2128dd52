#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "net/feed.hpp"
#include "net/surroundings.hpp"

namespace ladder {

/// How the bytes travel in one run of feed_at_every_split().
struct Delivery {
  std::string name;
  std::size_t cut_after = 0;  ///< The input comes in two pieces. 0 means in one.
  bool byte_by_byte = false;  ///< Input and output both travel a byte at a time.
};

/// Drives one client's Session, and those that it connects, with no socket and no thread. It throws
/// std::logic_error if one of them breaks a rule.
class FakeStage {
 public:
  FakeStage(const FakeSurroundings& fake, const Delivery& delivery)
      : fake_(fake), delivery_(delivery) {}

  /// Goes on until nothing more can happen. Call it once.
  std::vector<Exchange> run(Service& service, std::string_view input);

 private:
  class Connection final : public Surroundings {
   public:
    Connection(FakeStage& stage, const Address& peer, OpenSession open)
        : exchange{peer.to_string()}, stage_(stage), peer_(peer), open_(std::move(open)) {}

    /// Gives it the peer's bytes, and perhaps their end.
    void deliver(std::string_view input, bool ends_input);
    /// Obeys one Step. False if there was nothing to do.
    bool serve();

    Exchange exchange;
    std::string name;                    // in the peer's certificate
    std::error_code error;               // of the connect
    const FakeServer* server = nullptr;  // until it has sent its input

   private:
    std::optional<Address> peer_address() const override { return peer_; }
    std::string peer_name() const override { return name; }
    bool peer_has_reset() const override { return false; }
    void connect(const Address& address, Duration timeout, OpenSession open) override;
    Job<std::vector<Address>> resolve(Waker waker, std::string host, std::uint16_t port) override;
    bool submit(std::shared_ptr<PoolWork> work) override;

    void open();
    bool can_receive() const { return step_.receive && !pieces_.empty(); }
    void receive();
    void send();

    FakeStage& stage_;
    const Address peer_;
    OpenSession open_;                     // empty once it has been called
    std::deque<std::string_view> pieces_;  // an empty one is the end of input
    Step step_;
    bool must_ask_ = true;  // after a report or a wake-up
    std::unique_ptr<Session> session_;
  };

  bool serve_connections();
  bool run_one_job();
  bool let_one_server_send();
  void count_start();

  const FakeSurroundings& fake_;
  const Delivery& delivery_;
  const TimePoint now_ = Clock::now();
  std::size_t starts_ = 0;
  std::deque<std::shared_ptr<PoolWork>> jobs_;
  std::deque<Connection> connections_;
};

}  // namespace ladder
