#include "client/types.hpp"

#include "broker/frame.hpp"

namespace ladder::client {
namespace {

std::string explain(Code code, const std::string& text) {
  // The library's own texts are whole sentences.
  if (code >= Code::unreachable) return text;
  const std::string meaning(broker::describe(static_cast<broker::Code>(code)));
  return text.empty() || text == meaning ? meaning : meaning + ": " + text;
}

}  // namespace

Error::Error(Code code, std::string text)
    : std::runtime_error(explain(code, text)), code_(code), text_(std::move(text)) {}

}  // namespace ladder::client
