#pragma once

#include <cstdint>
#include <string_view>

namespace ladder::http {

/// A request's head. It owns nothing: the views point into the input that was parsed.
struct Request {
  std::string_view line;  ///< The request line, without its line end.
  std::string_view method;
  std::string_view target;
  std::string_view fields;  ///< Every line after the first.

  bool http_1_0 = false;
  bool keep_alive = false;   ///< The client means to use the connection again.
  bool conditional = false;  ///< There is a Range or an If- field, so `fields` needs a closer look.

  std::uint64_t content_length = 0;
  bool chunked = false;
  bool expects_continue = false;  ///< The client may hold its body back until it hears from us.

  bool has_body() const { return chunked || content_length > 0; }
};

}  // namespace ladder::http
