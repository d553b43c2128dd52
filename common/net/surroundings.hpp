#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "net/address.hpp"
#include "net/job.hpp"
#include "net/session.hpp"

namespace ladder {

/// Makes the Session of an outgoing connection, as Service::open_session() does for a client.
using OpenSession = std::function<std::unique_ptr<Session>(Waker)>;

/// What a Session may ask of the server around it. Session::surroundings() gives it. No call waits.
class Surroundings {
 public:
  virtual ~Surroundings() = default;

  /// The address of the peer, if it has one. Each call asks the kernel.
  virtual std::optional<Address> peer_address() const = 0;
  /// The common name in the peer's certificate, in UTF-8. It is empty unless the server has
  /// `--tls-client-ca`. It may hold any character, so escape it before you print it.
  virtual std::string peer_name() const { return {}; }
  /// For on_end_of_input(): whether it was a reset that ended the input. A reset usually destroys
  /// the Session with no such call. But the kernel reports it only once, perhaps to a send.
  virtual bool peer_has_reset() const = 0;

  /// Opens a TCP connection, without TLS, which the stage serves as it serves a client's.
  ///
  /// `open` is called once, after the caller has returned, and perhaps after it has been destroyed.
  /// The new Session starts at once, and its receives and sends wait until the connection is made.
  /// If that fails, or takes more than `timeout`, the Session gets on_connect_failed(). In stages
  /// 01 and 02 the two Sessions may run at the same time, so what they share needs a lock.
  virtual void connect(const Address& address, Duration timeout, OpenSession open) = 0;

  /// Has a thread of the pool call `function`, and then `waker`. If the pool is full, the Job is
  /// empty. The function may outlive the Session, so it must not refer to it. The Service lasts.
  template <typename Function>
  Job<std::invoke_result_t<Function>> run_on_pool(Waker waker, Function function) {
    using Result = std::invoke_result_t<Function>;
    const auto task = std::make_shared<std::packaged_task<Result()>>(std::move(function));
    const auto work = std::make_shared<PoolWork>([task] { (*task)(); }, std::move(waker));
    Job<Result> job(work, task->get_future());
    if (!submit(work)) return {};
    return job;
  }

  /// Runs ladder::resolve() on the pool, because getaddrinfo() blocks.
  virtual Job<std::vector<Address>> resolve(Waker waker, std::string host, std::uint16_t port) {
    return run_on_pool(std::move(waker),
                       [name = std::move(host), port] { return ladder::resolve(name, port); });
  }

  /// What run_on_pool() is built on. False if the pool is full.
  virtual bool submit(std::shared_ptr<PoolWork> work) = 0;
};

}  // namespace ladder
