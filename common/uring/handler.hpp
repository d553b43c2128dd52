#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <vector>

#include "net/address.hpp"
#include "net/clock.hpp"
#include "uring/completion.hpp"
#include "uring/loan.hpp"
#include "uring/ring.hpp"

namespace ladder::uring {

/// Makes requests on a Ring and gets their completions, and no one else's. Derive from it.
///
/// Each `submit_` call queues one request for the next Ring::run_once(), and leads to exactly one
/// on_completion(), never from inside the call. Requests may complete in any order, and reads and
/// sends may be short. Descriptors should be in blocking mode, since some kernels answer -EAGAIN
/// otherwise, and must stay open while the Handler has requests on them. Only the Ring's thread
/// uses a Handler.
class Handler {
 public:
  explicit Handler(Ring& ring) : ring_(ring) {}
  /// Safe at any time, even in on_completion(). Requests in flight are cancelled, except a close,
  /// and the Ring keeps their Loans until the kernel is done with them.
  virtual ~Handler();  // NOLINT(bugprone-exception-escape): as ~Ring()
  Handler(const Handler&) = delete;
  Handler& operator=(const Handler&) = delete;

  /// The new socket comes in Completion::socket.
  void submit_accept(int listener, Tag tag);
  void submit_connect(int socket, const Address& address, Tag tag);
  void submit_read(int fd, const Loan<char>& buffer, std::uint64_t offset, Tag tag);
  void submit_write(int fd, const Loan<const char>& bytes, std::uint64_t offset, Tag tag);
  void submit_receive(int socket, const Loan<char>& buffer, Tag tag);
  /// Never raises SIGPIPE. Keep one send in flight on a socket, or their bytes may be interleaved.
  void submit_send(int socket, const Loan<const char>& bytes, Tag tag);
  /// A gathered send. The Loan's owner keeps alive both the iovecs and what they point to.
  void submit_send(int socket, const Loan<const iovec>& pieces, Tag tag);
  /// Waits once for poll() `events`. The result is those that occurred.
  void submit_poll(int fd, short events, Tag tag);
  /// Cancels nothing: a request in flight keeps the file open until it completes.
  void submit_close(Fd fd, Tag tag);
  /// Completes with -ETIME at `deadline`.
  void submit_timeout(TimePoint deadline, Tag tag);
  /// Asks to cancel this Handler's requests tagged `target`. Each still completes, before or after
  /// this one: with -ECANCELED or -EINTR, or as usual if it was too late. The result here is 0,
  /// -ENOENT if the kernel found nothing to cancel, or -EALREADY if it was in the middle of it.
  void submit_cancel(Tag target, Tag tag);

  /// The requests for which on_completion() has yet to be called.
  std::size_t in_flight() const { return requests_.size(); }
  /// Those of them that have this tag.
  std::size_t in_flight(Tag tag) const;

 protected:
  /// Called from Ring::run_once(). It may make further requests, but must not run the Ring.
  virtual void on_completion(Completion& completion) = 0;

 private:
  friend class Ring;
  using Request = Ring::Request;

  void own(Request& request, Tag tag, std::shared_ptr<const void> owner = nullptr);
  void disown(Request& request);

  Ring& ring_;
  std::vector<Request*> requests_;
};

}  // namespace ladder::uring
