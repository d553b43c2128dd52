#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace ladder::sync {

/// The most values that a channel keeps, and the most receivers that it has at once.
inline constexpr std::size_t max_capacity = std::size_t{1} << 24;
inline constexpr std::size_t max_receivers = 65535;

/// Numbers a channel's values in the order in which they were sent.
using Position = std::uint64_t;

enum class Status {
  value,   ///< The next value.
  empty,   ///< Nothing new yet.
  lagged,  ///< Values were overwritten unread. The oldest one kept comes next.
  closed,  ///< Every sender has gone, and this receiver has had all that they sent.
};

/// What one attempt to receive found.
template <typename T>
struct Received {
  Status status = Status::empty;
  std::optional<T> value;    ///< With Status::value.
  std::uint64_t missed = 0;  ///< With Status::lagged.
};

}  // namespace ladder::sync
