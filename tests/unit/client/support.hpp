#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <thread>

#include "client/types.hpp"
#include "harness/process.hpp"
#include "harness/support.hpp"
#include "net/fd.hpp"

namespace ladder::client {

using namespace std::chrono_literals;
using namespace std::string_literals;
using conformance::contains;
using conformance::mib;
using conformance::pattern;
using conformance::Process;
using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

/// A program in the build folder.
std::string built(const std::string& path);
/// Waits for a first line of output, and returns it.
std::string first_line(Process& process);
/// Waits for `listening on HOST:PORT`.
std::uint16_t listening_port(Process& process);

/// A real broker.
struct Broker : Process {
  explicit Broker(const Words& flags = {});
  std::uint16_t port;
};

/// A connection on which a test plays its part byte by byte. A wait in vain throws.
class Wire {
 public:
  explicit Wire(Fd socket);
  void send(std::string_view bytes);
  std::string receive(std::size_t size);
  /// Discards input until the end, and returns 0, or the errno that ended it.
  int drain();

 private:
  Fd socket_;
};

/// A port of the test's own, which refuses connections until listen().
class FakeBroker {
 public:
  explicit FakeBroker(bool listening = true);
  void listen(int backlog = 16);
  Wire accept();
  std::uint16_t port() const;

 private:
  Fd socket_;
};

Wire connect_to(std::uint16_t port);

/// A frame with a payload of up to 253 bytes.
std::string frame(int kind, const std::string& payload = "");
std::string tag(std::uint8_t number);

/// Either form of client.
class Caller {
 public:
  virtual ~Caller() = default;
  virtual CallId send(std::string_view request) = 0;
  virtual Reply receive() = 0;
  Reply call(std::string_view request);
};

/// Either form of worker, on a thread of its own. To destroy it stops it and waits.
class RunningWorker {
 public:
  virtual ~RunningWorker() = default;
};

/// Runs a test once for each form of the library, named as `--io` names it.
class EachForm : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  std::unique_ptr<Caller> make_client(const Options& options) const;
  std::unique_ptr<RunningWorker> start_worker(const Function& function,
                                              const Options& options) const;
};

inline const auto name_of_form = [](const auto& form) { return form.param; };
#ifdef WITH_URING
inline const auto all_forms = testing::Values("blocking", "uring");
#else
inline const auto all_forms = testing::Values("blocking");
#endif

inline std::string echo(std::string request) {
  return request;
}

/// The reply's code, or 0.
inline Code code_of(const Reply& reply) {
  return reply.error ? reply.error->code() : Code{};
}

}  // namespace ladder::client
