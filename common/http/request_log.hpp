#pragma once

#include <cstdint>
#include <string_view>

#include "http/status.hpp"

namespace ladder::http {

/// Writes `[DATE] "REQUEST LINE" STATUS BYTES` to standard error. Any thread may call it.
void log_request(std::string_view request_line, Status status, std::uint64_t body_bytes);

}  // namespace ladder::http
