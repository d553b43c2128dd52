#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <cstddef>
#include <vector>

#include "net/clock.hpp"
#include "net/fd.hpp"
#include "seek/holes.hpp"

namespace ladder {

/// Owns a connected TCP socket, and takes bytes from anywhere in its receive queue.
///
/// One thread receives at a time, and only through seek_recv(). Any thread may send on fd(). The
/// object sets SO_PEEK_OFF and SO_RCVLOWAT as it needs. The peer must send no urgent data.
class SeekableSocket {
 public:
  /// How to see past the front of the queue. The results are the same.
  enum class Path {
    peek_offset,  ///< SO_PEEK_OFF, which TCP has from Linux 6.10 (6.12 for IPv6).
    copy_prefix,  ///< Peek at all that lies ahead too, into a scratch buffer as large as that.
  };

  /// No TCP window is larger, so no offset from here on can arrive.
  static constexpr std::size_t max_offset = std::size_t{1} << 30;

  /// Takes `copy_prefix` if the kernel lacks the other. Throws std::invalid_argument unless
  /// `socket` is a TCP socket.
  explicit SeekableSocket(Fd socket, Path preferred = Path::peek_offset);

  /// recv(), starting `offset` bytes into the unread input. The bytes taken become a hole, which
  /// later reads and offsets skip. Offset 0 is an ordinary read.
  ///
  /// `flags` may hold MSG_PEEK, MSG_WAITALL, MSG_DONTWAIT and MSG_TRUNC (take without copying;
  /// `buffer` may be null). O_NONBLOCK and SO_RCVTIMEO apply. Returns the number of bytes, which
  /// even with MSG_WAITALL is short if a failure comes after the first; 0 if the stream ends at or
  /// before `offset`; or -1, having taken nothing, with errno as from recv() or:
  ///
  /// - ENOBUFS: the receive buffer is full, and `offset` lies beyond it. Read from offset 0 to make
  ///   room. It holds at most the size given to SO_RCVBUF, or else half of tcp_rmem's maximum.
  /// - EAGAIN: not here yet. fd() polls readable once a retry would have another result.
  /// - EINVAL: some other flag.
  ssize_t seek_recv(void* buffer, std::size_t length, int flags, std::size_t offset);

  int fd() const { return socket_.get(); }
  Path path() const { return path_; }
  /// What has been taken but still fills the receive buffer.
  const Holes& holes() const { return holes_; }

 private:
  using Range = Holes::Range;
  enum class Arrival { arrived, ended, failed };

  // These three never wait, and return the bytes that were there. A null buffer gets no copy.
  std::size_t take(char* buffer, Range range);
  std::size_t peek(char* buffer, Range range);
  std::size_t peek_with_prefix(char* buffer, Range range);

  Arrival wait_for_byte(std::size_t position, TimePoint deadline);
  TimePoint deadline_for(int flags) const;
  void make_room_for(std::size_t position);
  void set_low_water(std::size_t bytes);
  std::size_t queued() const;
  std::size_t bytes_or_zero(ssize_t result);

  Fd socket_;
  Path path_;
  Holes holes_;
  std::vector<char> scratch_;
  std::size_t low_water_ = 1;
  int error_ = 0;  // The kernel reports a reset once, perhaps in a call that has bytes to return.
};

}  // namespace ladder
