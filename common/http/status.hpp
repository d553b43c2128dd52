#pragma once

#include <string_view>

namespace ladder::http {

enum class Status {
  ok = 200,
  partial_content = 206,
  moved_permanently = 301,
  not_modified = 304,
  bad_request = 400,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  request_timeout = 408,
  precondition_failed = 412,
  uri_too_long = 414,
  range_not_satisfiable = 416,
  head_too_large = 431,
  internal_error = 500,
  not_implemented = 501,
  unavailable = 503,
  version_not_supported = 505,
};

/// The code and its phrase, such as `404 Not Found`.
std::string_view status_text(Status status);

inline bool is_error(Status status) {
  return status >= Status::bad_request;
}

/// Why a request is not served.
struct Refusal {
  Status status = Status::bad_request;
  std::string_view reason;  ///< For the client to read. A literal, never the client's own text.
};

}  // namespace ladder::http
