#include "http/reply.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "http/date.hpp"
#include "http/page_cache.hpp"

namespace ladder::http {
namespace {

void append(auto& text, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) text.append(part);
}

void add_content_length(Reply& reply, std::uint64_t length) {
  const fmt::format_int digits(length);
  reply.add_field("Content-Length", {digits.data(), digits.size()});
}

}  // namespace

void Reply::start(Status status) {
  status_ = status;
  append(text_, {"HTTP/1.1 ", status_text(status), "\r\n"});
  // It means "ask before reusing this". Left to guess, a browser reuses a file for a tenth of its
  // age, and a 301 for ever.
  add_field("Cache-Control", "no-cache");
}

void Reply::add_field(std::string_view name, std::string_view value) {
  append(text_, {name, ": ", value, "\r\n"});
}

void Reply::set_body(File file, std::uint64_t offset, std::uint64_t length) {
  add_content_length(*this, length);
  if (head_only_) return;
  file_ = std::move(file);
  offset_ = offset;
  length_ = length;
}

void Reply::set_explanation(std::string_view sentence) {
  explanation_ = sentence;
  add_field("Content-Type", "text/plain; charset=utf-8");
  add_content_length(*this, explanation_size());
  if (head_only_) explanation_ = {};
}

void Reply::finish(std::string_view connection) {
  add_field("Date", current_date_text());
  if (!connection.empty()) add_field("Connection", connection);
  append(text_, {"\r\n"});
  if (!explanation_.empty()) append(text_, {status_text(status_), "\n", explanation_, "\n"});
}

std::size_t Reply::explanation_size() const {
  return explanation_.empty() ? 0 : status_text(status_).size() + explanation_.size() + 2;
}

std::uint64_t Reply::body_size() const {
  return length_ + explanation_size();
}

bool Reply::copy_to(std::span<char> bytes) const {
  const std::span body = bytes.subspan(text().copy(bytes.data(), text_.size()));
  if (file_.fd) return read_if_in_memory(file_.fd.get(), offset_, body);
  file_.bytes.copy(body.data(), length_, offset_);
  return true;
}

void Reply::add_to(Output& output) const {
  const std::size_t text_sent = std::min<std::uint64_t>(sent_, text_.size());
  const std::uint64_t body_sent = sent_ - text_sent;

  output.add({text_.data() + text_sent, text_.size() - text_sent});
  if (file_.fd) {
    output.file = {file_.fd.get(), offset_ + body_sent, length_ - body_sent};
  } else {
    output.add(file_.bytes.substr(offset_ + body_sent, length_ - body_sent));
  }
  if (file_.memory_file >= 0) {
    output.memory_file = {file_.memory_file, offset_ + body_sent, length_ - body_sent};
  }
}

}  // namespace ladder::http
