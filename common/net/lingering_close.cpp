#include "net/lingering_close.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>

#include "net/tcp_state.hpp"

namespace ladder {
namespace {

constexpr Duration longest_check_interval = std::chrono::seconds(1);

// The bytes of output that the peer has not acknowledged. The kernel counts our FIN as one more.
int unacknowledged_bytes(int socket) {
  int count = 0;
  return ::ioctl(socket, SIOCOUTQ, &count) == 0 ? std::max(count - 1, 0) : 0;
}

}  // namespace

LingeringClose::LingeringClose(int socket, const Ending& ending, TimePoint now)
    : socket_(socket),
      timeout_(ending.timeout),
      linger_until_(now + ending.linger),
      last_progress_(now),
      next_check_(now) {
  ::shutdown(socket_, SHUT_WR);
}

bool LingeringClose::is_over(TimePoint now) {
  if (now < next_check_) return false;
  if (now < linger_until_) {
    next_check_ = linger_until_;
    return false;
  }
  const int left = unacknowledged_bytes(socket_);
  if (left < unacknowledged_) last_progress_ = now;
  unacknowledged_ = left;
  if (left == 0) return true;
  if (now >= last_progress_ + timeout_) {
    drop_output_at_close(socket_);
    return true;
  }

  next_check_ = std::min(now + check_interval_, last_progress_ + timeout_);
  check_interval_ = std::min(2 * check_interval_, longest_check_interval);
  return false;
}

}  // namespace ladder
