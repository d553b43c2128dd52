#pragma once

#include <optional>
#include <string>

#include "broker/body.hpp"
#include "broker/frame.hpp"

namespace ladder::broker {

/// A request, a job or a reply, apart from how it looks on the wire.
struct Message {
  Body body;
  std::optional<Tag> tag;
  std::optional<Code> error;       ///< If there is one, `body` is its text.
  std::optional<Kind> topic_kind;  ///< For a frame about a topic; `body` is its whole payload.
};

/// Why the broker ends a connection.
struct Goodbye {
  Code code;
  std::string text;
};

}  // namespace ladder::broker
