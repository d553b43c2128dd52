#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "http/status.hpp"
#include "net/address.hpp"

namespace ladder::http {

/// Writes `[DATE] "REQUEST LINE" STATUS BYTES CLIENT` to standard error. Any thread may call it.
void log_request(std::string_view request_line, Status status, std::uint64_t body_bytes,
                 const std::optional<Address>& client);

}  // namespace ladder::http
