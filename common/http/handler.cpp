#include "http/handler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "http/conditional.hpp"
#include "http/date.hpp"
#include "http/media_type.hpp"
#include "http/target.hpp"

namespace ladder::http {
namespace {

void refuse_method(std::string_view method, Reply& reply) {
  constexpr std::array<std::string_view, 7> known = {"POST",    "PUT",   "DELETE", "CONNECT",
                                                     "OPTIONS", "TRACE", "PATCH"};
  if (std::find(known.begin(), known.end(), method) == known.end()) {
    return refuse({Status::not_implemented, "Unknown method. Use GET or HEAD, in capitals."},
                  reply);
  }
  refuse({Status::method_not_allowed, "This server only reads files. Use GET or HEAD."}, reply);
  reply.add_field("Allow", "GET, HEAD");
}

// Relative links in a folder's index.html work only if the address ends in a slash.
void redirect_to_folder(const Target& target, Reply& reply) {
  fmt::memory_buffer location;
  target.write_folder_location(fmt::appender(location));
  reply.start(Status::moved_permanently);
  reply.add_field("Location", {location.data(), location.size()});
  reply.set_explanation("This is a folder, so its address ends in a slash.");
}

void add_content_range(const Selection& selection, std::uint64_t size, Reply& reply) {
  fmt::memory_buffer value;
  if (selection.status == Status::partial_content) {
    fmt::format_to(fmt::appender(value), "bytes {}-{}/{}", selection.offset,
                   selection.offset + selection.length - 1, size);
  } else {
    fmt::format_to(fmt::appender(value), "bytes */{}", size);
  }
  reply.add_field("Content-Range", {value.data(), value.size()});
}

void describe_file(Status status, std::string_view path, const File& file, Reply& reply) {
  reply.start(status);
  // A date in the future would make a client's copy look fresh through every change until then.
  reply.add_field("Last-Modified", DateText(std::min(file.modified, current_date())).view());
  reply.add_field("ETag", EntityTag(file).view());
  if (status == Status::not_modified) return;
  reply.add_field("Accept-Ranges", "bytes");
  reply.add_field("Content-Type", media_type(path));
}

void serve_file(const Request& request, std::string_view path, File file, Reply& reply) {
  const Selection selection = select_bytes(request, file);
  if (selection.status == Status::precondition_failed) {
    return refuse({selection.status, "The file is not the version that you asked for."}, reply);
  }
  if (selection.status == Status::range_not_satisfiable) {
    refuse({selection.status, "The range is malformed or lies outside the file."}, reply);
    return add_content_range(selection, file.size, reply);
  }

  if (selection.status == Status::ok && !file.prepared_head.empty()) {
    reply.start_with(file.prepared_head);
  } else {
    describe_file(selection.status, path, file, reply);
  }
  if (selection.status == Status::not_modified) return;
  if (selection.status == Status::partial_content) add_content_range(selection, file.size, reply);
  reply.set_body(std::move(file), selection.offset, selection.length);
}

}  // namespace

void answer(const Request& request, FileSource& files, Reply& reply) {
  if (request.method != "GET" && request.method != "HEAD") {
    return refuse_method(request.method, reply);
  }
  Target target;
  if (const auto refusal = target.parse(request.target)) return refuse(*refusal, reply);

  Lookup found = files.open(target.path());
  switch (found.kind) {
    case Lookup::Kind::file:
      return serve_file(request, target.path(), std::move(found.file), reply);
    case Lookup::Kind::folder:
      if (!target.names_folder()) return redirect_to_folder(target, reply);
      [[fallthrough]];  // A folder called index.html is no index.
    case Lookup::Kind::missing:
      return refuse({Status::not_found, target.names_folder() ? "There is no index.html here."
                                                              : "There is no such file."},
                    reply);
    case Lookup::Kind::forbidden:
      return refuse({Status::forbidden, "This is not a readable file inside the root."}, reply);
    case Lookup::Kind::busy:
      refuse({Status::unavailable, "The server cannot open another file just now."}, reply);
      return reply.add_field("Retry-After", "1");
    case Lookup::Kind::failed:
      return refuse({Status::internal_error, "The file system reported an error."}, reply);
  }
}

void refuse(const Refusal& refusal, Reply& reply) {
  reply.start(refusal.status);
  reply.set_explanation(refusal.reason);
}

std::string prepare_head(std::string_view path, const File& file) {
  Reply reply(false);
  describe_file(Status::ok, path, file, reply);
  return std::string(reply.text());
}

}  // namespace ladder::http
