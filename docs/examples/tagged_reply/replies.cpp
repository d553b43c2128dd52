#include "replies.hpp"

#include <fmt/format.h>

#include <array>
#include <cerrno>

#include "net/error.hpp"

namespace example {
namespace {

using namespace ladder::broker;

// A tag, and the most that a broker's --max-message can be.
constexpr std::uint64_t max_payload_bytes = tag_bytes + (1 << 30);

bool is_tagged_reply(const Header& header) {
  return (header.kind == Kind::tagged_message || header.kind == Kind::tagged_error) &&
         header.length >= tag_bytes && header.length <= max_payload_bytes;
}

[[noreturn]] void cannot_receive(int error) {
  if (error == EAGAIN) throw std::runtime_error("no reply came in time; is a worker running?");
  throw std::runtime_error("cannot receive from the broker: " + ladder::error_text(error));
}

}  // namespace

Reply Replies::wait_for(Tag tag) {
  if (auto pooled = pool_.extract(tag)) return std::move(pooled.mapped());
  if (method_ == Method::seek) {
    if (const std::optional offset = find(tag)) return take(*offset);
  }
  // Also the way out of a full buffer: find() has taken nothing, so every reply is still there.
  while (true) {
    Reply reply = take(0);
    if (reply.tag == tag) return reply;
    pool_[reply.tag] = std::move(reply);
  }
}

// Hops from header to header. There is no result if something is in the way: a full buffer, a
// goodbye or the end of the stream.
std::optional<std::size_t> Replies::find(Tag tag) {
  for (std::size_t offset = 0;;) {
    const std::size_t start = offset;
    const std::optional header = peek_header(offset);
    std::array<char, tag_bytes> found{};
    if (!header || !is_tagged_reply(*header) || !peek(found.data(), found.size(), offset)) break;
    offset += header->length;
    if (read_big_endian({found.data(), found.size()}) != tag) continue;

    // Half a reply taken from a full buffer could never be finished, so see its last byte first.
    if (start == 0 || peek(found.data(), 1, offset - 1)) return start;
    break;
  }
  return std::nullopt;
}

// Moves `offset` past the header.
std::optional<Header> Replies::peek_header(std::size_t& offset) {
  HeaderParser parser;
  for (char byte = 0; peek(&byte, 1, offset++);) {
    std::string_view input(&byte, 1);
    if (const std::optional header = parser.parse(input)) return header;
  }
  return std::nullopt;
}

bool Replies::peek(char* buffer, std::size_t length, std::size_t offset) {
  const ssize_t got =
      TEMP_FAILURE_RETRY(socket_.seek_recv(buffer, length, MSG_PEEK | MSG_WAITALL, offset));
  if (got < 0 && errno == EAGAIN) cannot_receive(errno);
  return got == static_cast<ssize_t>(length);
}

// Each part that is taken leaves a hole, so the next part is at the same offset.
Reply Replies::take(std::size_t offset) {
  HeaderParser parser;
  std::optional<Header> header;
  while (!header) {
    const std::string byte = take_bytes(1, offset);
    std::string_view input = byte;
    header = parser.parse(input);
  }
  if (header->kind == Kind::goodbye && header->length >= code_bytes) {
    const auto code = static_cast<Code>(take_bytes(code_bytes, offset).front());
    throw std::runtime_error(fmt::format("the broker said goodbye: {}", describe(code)));
  }
  if (!is_tagged_reply(*header)) {
    throw std::runtime_error("the server sent something other than a tagged reply");
  }
  const auto tag = static_cast<Tag>(read_big_endian(take_bytes(tag_bytes, offset)));
  return {tag, header->kind == Kind::tagged_error, take_bytes(header->length - tag_bytes, offset)};
}

std::string Replies::take_bytes(std::size_t length, std::size_t offset) {
  std::string bytes(length, '\0');
  for (std::size_t done = 0; done < length;) {
    const ssize_t got =
        TEMP_FAILURE_RETRY(socket_.seek_recv(&bytes[done], length - done, 0, offset));
    if (got < 0) cannot_receive(errno);
    if (got == 0) throw std::runtime_error("the broker closed the connection");
    done += static_cast<std::size_t>(got);
  }
  return bytes;
}

}  // namespace example
