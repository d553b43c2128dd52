#pragma once

#include <libaio.h>
#include <sys/uio.h>

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "net/clock.hpp"

namespace stage04 {

/// Owns a kernel AIO context, which has room for a fixed number of operations. For one thread.
class Aio {
 public:
  /// Gets room for `operations`, or for fewer if the system has not that much left. Throws
  /// Unavailable, with the cause and a remedy, if it has none or AIO is blocked.
  explicit Aio(std::size_t operations);
  ~Aio() { destroy(); }
  Aio(const Aio&) = delete;
  Aio& operator=(const Aio&) = delete;

  std::size_t capacity() const { return capacity_; }
  /// Cancels what is in flight and frees the context. The kernel takes tens of milliseconds for it.
  void destroy();

  /// Submits the new operations, waits for completions, until `deadline` or a signal at most, and
  /// calls their handlers.
  void run_once(ladder::TimePoint deadline);

 private:
  friend class AioOperation;

  bool submit();

  io_context_t context_ = nullptr;
  std::size_t capacity_;
  std::vector<iocb*> queued_;
  std::array<io_event, 256> completed_{};
};

/// The record of one operation at a time. Its owner must keep it, and the operation's buffer, for
/// as long as it is in_flight().
///
/// To its owner a socket operation is like a file's: start it, and hear when it is done. The kernel
/// offers no such thing. It tries the transfer inside io_submit(), and completes it with -EAGAIN
/// if the socket is not ready. So this class puts a poll in between, and tries again.
class AioOperation {
 public:
  /// Gets what the system call would have returned, or minus its errno.
  using Handler = std::function<void(long result)>;

  AioOperation(Aio& aio, Handler handler) : aio_(aio), handler_(std::move(handler)) {}
  AioOperation(const AioOperation&) = delete;
  AioOperation& operator=(const AioOperation&) = delete;

  /// If the kernel refuses it, Aio::run_once() throws Unavailable.
  void poll(int fd, int events);
  void read(int file, std::span<char> buffer, std::uint64_t offset);
  void receive(int socket, std::span<char> buffer);
  void send(int socket, std::span<const iovec> pieces);

  bool in_flight() const { return in_flight_; }

 private:
  friend class Aio;

  void start(iocb& block, bool emulated);
  void complete(const iocb& block, long result);

  Aio& aio_;
  Handler handler_;
  iocb transfer_{};
  iocb poll_{};
  bool emulated_ = false;
  bool in_flight_ = false;
};

}  // namespace stage04
