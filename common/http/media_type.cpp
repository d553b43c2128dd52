#include "http/media_type.hpp"

#include "http/syntax.hpp"

namespace ladder::http {
namespace {

struct MediaType {
  std::string_view extension;
  std::string_view name;
};

// The commonest come first. Formats that can declare their own encoding get no charset, which
// would overrule them.
constexpr MediaType media_types[] = {
    {"html", "text/html"},
    {"css", "text/css"},
    {"js", "text/javascript"},
    {"png", "image/png"},
    {"jpg", "image/jpeg"},
    {"svg", "image/svg+xml"},
    {"json", "application/json"},
    {"woff2", "font/woff2"},
    {"webp", "image/webp"},
    {"txt", "text/plain; charset=utf-8"},
    {"apng", "image/apng"},
    {"atom", "application/atom+xml"},
    {"avif", "image/avif"},
    {"bmp", "image/bmp"},
    {"csv", "text/csv; charset=utf-8"},
    {"flac", "audio/flac"},
    {"gif", "image/gif"},
    {"gz", "application/gzip"},
    {"htm", "text/html"},
    {"ico", "image/x-icon"},
    {"ics", "text/calendar"},
    {"jpeg", "image/jpeg"},
    {"m4a", "audio/mp4"},
    {"map", "application/json"},
    {"md", "text/markdown; charset=utf-8"},
    {"mjs", "text/javascript"},
    {"mov", "video/quicktime"},
    {"mp3", "audio/mpeg"},
    {"mp4", "video/mp4"},
    {"ogg", "audio/ogg"},
    {"ogv", "video/ogg"},
    {"opus", "audio/ogg"},
    {"otf", "font/otf"},
    {"pdf", "application/pdf"},
    {"rss", "application/rss+xml"},
    {"tar", "application/x-tar"},
    {"ttf", "font/ttf"},
    {"vtt", "text/vtt"},
    {"wasm", "application/wasm"},
    {"wav", "audio/wav"},
    {"webm", "video/webm"},
    {"webmanifest", "application/manifest+json"},
    {"woff", "font/woff"},
    {"xhtml", "application/xhtml+xml"},
    {"xml", "application/xml"},
    {"zip", "application/zip"},
};

}  // namespace

std::string_view media_type(std::string_view path) {
  if (const std::size_t dot = path.rfind('.'); dot != std::string_view::npos) {
    for (const MediaType& type : media_types) {
      if (is_word(path.substr(dot + 1), type.extension)) return type.name;
    }
  }
  return "application/octet-stream";
}

}  // namespace ladder::http
