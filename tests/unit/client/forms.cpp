// Gives the two forms of the library one face, so that each test runs against both.
#include <deque>

#include "../../ci.hpp"
#include "client/client.hpp"
#include "client/worker.hpp"
#include "support.hpp"

#ifdef WITH_URING
#include <poll.h>
#include <sys/eventfd.h>

#include "client/async_client.hpp"
#include "client/async_worker.hpp"
#include "net/error.hpp"
#include "uring/handler.hpp"
#endif

namespace ladder::client {
namespace {

class BlockingCaller : public Caller {
 public:
  explicit BlockingCaller(const Options& options) : client_(options) {}
  CallId send(std::string_view request) override { return client_.send(request); }
  Reply receive() override { return client_.receive(); }

 private:
  Client client_;
};

class BlockingWorker : public RunningWorker {
 public:
  BlockingWorker(const Function& function, const Options& options) : worker_(function, options) {}
  ~BlockingWorker() override { worker_.stop(); }

 private:
  Worker worker_;
  std::jthread thread_{[this] { worker_.run(); }};
};

#ifdef WITH_URING
class RingCaller : public Caller {
 public:
  explicit RingCaller(const Options& options) : client_(ring_, options) {}

  CallId send(std::string_view request) override {
    return client_.call(request, [this](Reply& reply) { replies_.push_back(reply); });
  }

  Reply receive() override {
    while (replies_.empty()) {
      if (ring_.in_flight() == 0) throw std::logic_error("a call was forgotten");
      ring_.run_once();
    }
    Reply reply = std::move(replies_.front());
    replies_.pop_front();
    return reply;
  }

 private:
  uring::Ring ring_;
  AsyncClient client_;
  std::deque<Reply> replies_;
};

class RingWorker : public RunningWorker {
 public:
  RingWorker(const Function& function, const Options& options)
      : thread_([this, function, options] {
          uring::Ring ring;
          Stoppable worker(ring, function, options);
          worker.submit_poll(stop_.get(), POLLIN, 0);
          ring.run();
        }) {}
  ~RingWorker() override { ::eventfd_write(stop_.get(), 1); }

 private:
  struct Stoppable : uring::Handler, AsyncWorker {
    Stoppable(uring::Ring& ring, const Function& function, const Options& options)
        : Handler(ring), AsyncWorker(ring, function, options) {}
    void on_completion(uring::Completion& /*completion*/) override { stop(); }
  };

  Fd stop_{::eventfd(0, EFD_CLOEXEC)};
  std::jthread thread_;
};
#endif

}  // namespace

Reply Caller::call(std::string_view request) {
  send(request);
  return receive();
}

void EachForm::SetUp() {
#ifdef WITH_URING
  try {
    if (GetParam() == "uring") const uring::Ring probe(1);
  } catch (const Unavailable& error) {
    if (ladder::test::in_ci()) throw;
    GTEST_SKIP() << error.what();
  }
#endif
}

std::unique_ptr<Caller> EachForm::make_client(const Options& options) const {
#ifdef WITH_URING
  if (GetParam() == "uring") return std::make_unique<RingCaller>(options);
#endif
  return std::make_unique<BlockingCaller>(options);
}

std::unique_ptr<RunningWorker> EachForm::start_worker(const Function& function,
                                                      const Options& options) const {
#ifdef WITH_URING
  if (GetParam() == "uring") return std::make_unique<RingWorker>(function, options);
#endif
  return std::make_unique<BlockingWorker>(function, options);
}

}  // namespace ladder::client
