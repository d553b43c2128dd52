#include "reply_checker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <stdexcept>

namespace ladder::load {
namespace {

constexpr std::size_t max_head_bytes = 4096;
constexpr std::size_t shown_bytes = 40;

void check_head(std::string head, std::size_t body_bytes, bool needs_length) {
  if (!head.starts_with("HTTP/1.1 200") && !head.starts_with("HTTP/1.0 200")) {
    throw std::runtime_error("a reply's status is " + shown(head.substr(0, head.find('\r'))));
  }
  std::erase_if(head, [](char letter) { return letter == ' ' || letter == '\t'; });
  for (char& letter : head) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  if (!needs_length && head.find("\ncontent-length:") == std::string::npos) return;
  if (head.find(fmt::format("\ncontent-length:{}\r", body_bytes)) == std::string::npos) {
    throw std::runtime_error(fmt::format("a reply lacks Content-Length: {}", body_bytes));
  }
}

// `input` should have been the start of `rest`, which begins at byte `offset` of the reply.
[[noreturn]] void throw_wrong_reply(std::string_view rest, std::string_view input,
                                    std::size_t offset) {
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(rest, input).in1 - rest.begin());
  const std::size_t from = same - std::min(same, shown_bytes / 2);
  throw std::runtime_error(fmt::format("a reply is wrong at byte {}: expected {} and got {}",
                                       offset + same, shown(rest.substr(from)),
                                       shown(input.substr(from))));
}

}  // namespace

Verdict ReplyChecker::take(std::string_view& input, std::string_view expected,
                           const Settings& settings) {
  if (settings.http && !has_head_) {
    take_head(input, expected.size(), !settings.reconnect);
    if (!has_head_) return Verdict::incomplete;
  }
  const std::string_view refusal = settings.refusal;
  const std::string_view likeliest = may_be_right_ ? expected : refusal;
  may_be_right_ = may_be_right_ && continues(expected, input);
  may_be_refusal_ = may_be_refusal_ && !refusal.empty() && continues(refusal, input);
  if (!may_be_right_ && !may_be_refusal_) {
    throw_wrong_reply(likeliest.substr(matched_), input, matched_);
  }

  // Neither is the start of the other, so while both are possible, neither is complete.
  const std::size_t missing = (may_be_right_ ? expected : refusal).size() - matched_;
  const std::size_t taken = std::min(missing, input.size());
  input.remove_prefix(taken);
  matched_ += taken;
  if (taken < missing) return Verdict::incomplete;
  return may_be_right_ ? Verdict::right : Verdict::refused;
}

void ReplyChecker::take_head(std::string_view& input, std::size_t body_bytes, bool needs_length) {
  constexpr std::string_view blank_line = "\r\n\r\n";
  const std::size_t earlier = head_.size();
  head_ += input.substr(0, max_head_bytes - earlier);
  const std::size_t end = head_.find(blank_line);
  if (end != std::string::npos) {
    head_.resize(end + blank_line.size());
    has_head_ = true;
    check_head(head_, body_bytes, needs_length);
  } else if (head_.size() == max_head_bytes) {
    throw std::runtime_error(fmt::format("a reply's head is over {} bytes", max_head_bytes));
  }
  input.remove_prefix(head_.size() - earlier);
}

bool ReplyChecker::continues(std::string_view whole, std::string_view input) const {
  const std::string_view rest = whole.substr(matched_);
  return rest.starts_with(input.substr(0, rest.size()));
}

std::string shown(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes.substr(0, shown_bytes)) {
    if (byte == '\r') {
      text += "\\r";
    } else if (byte == '\n') {
      text += "\\n";
    } else if (byte < ' ' || byte > '~' || byte == '\\') {
      text += fmt::format("\\x{:02x}", byte);
    } else {
      text += static_cast<char>(byte);
    }
  }
  return fmt::format("\"{}\"{}", text, bytes.size() > shown_bytes ? "..." : "");
}

}  // namespace ladder::load
