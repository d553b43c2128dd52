#include "http/target.hpp"

#include <charconv>
#include <cstring>

#include "http/syntax.hpp"

namespace ladder::http {
namespace {

// A decoded path must have its `%` and `?` encoded again. A query was never decoded.
constexpr Alphabet path_alphabet("-._~!$&'()*+,;=:@/");
constexpr Alphabet query_alphabet("-._~!$&'()*+,;=:@/?%[]{}|^`");

// The path of a target in either form. `http://host` has an empty one.
std::optional<std::string_view> path_of(std::string_view target) {
  if (target.starts_with('/')) return target;
  const std::string_view scheme = take_until(target, ':');
  if (!is_word(scheme, "http") && !is_word(scheme, "https")) return std::nullopt;
  if (!target.starts_with("//")) return std::nullopt;
  target.remove_prefix(2);
  const std::string_view host = target.substr(0, target.find('/'));
  if (!host_alphabet.spells(host)) return std::nullopt;
  return target.substr(host.size());
}

// The byte that two hexadecimal digits stand for.
std::optional<char> parse_escape(std::string_view digits) {
  unsigned char byte = 0;
  const char* const end = digits.data() + digits.size();
  if (digits.size() != 2 || std::from_chars(digits.data(), end, byte, 16).ptr != end) return {};
  return static_cast<char>(byte);
}

void write_encoded(fmt::appender out, std::string_view text, const Alphabet& plain) {
  for (const char c : text) {
    if (plain.has(c)) {
      *out++ = c;
    } else {
      fmt::format_to(out, "%{:02X}", static_cast<unsigned char>(c));
    }
  }
}

}  // namespace

std::optional<Refusal> Target::parse(std::string_view target) {
  query_ = take_until(target, '#');
  const auto path = path_of(take_until(query_, '?'));
  if (!path) return Refusal{Status::bad_request, "The target must start with / or http://host."};

  // Decoding comes first, or `%2e%2e` would turn into `..` after the check for it.
  if (auto refusal = decode(*path)) return refusal;
  if (auto refusal = remove_dot_segments()) return refusal;
  if (names_folder_) path_.append(std::string_view("index.html"));
  path_.push_back('\0');
  return std::nullopt;
}

std::optional<Refusal> Target::decode(std::string_view path) {
  for (std::size_t at = 0; at < path.size(); ++at) {
    std::optional<char> byte = path[at];
    if (byte == '%') {
      byte = parse_escape(path.substr(at + 1, 2));
      at += 2;
    }
    if (!byte) return Refusal{Status::bad_request, "A % in a path needs two hexadecimal digits."};
    if (byte == '\0') return Refusal{Status::bad_request, "A path cannot hold a NUL."};
    path_.push_back(*byte);
  }
  return std::nullopt;
}

// Works in place. Each name that is kept moves left and gets a slash after it, for which there is
// room because it had one before it.
std::optional<Refusal> Target::remove_dot_segments() {
  std::string_view rest(path_.data(), path_.size());
  std::size_t size = 0;
  names_folder_ =
      rest.empty() || rest.ends_with('/') || rest.ends_with("/.") || rest.ends_with("/..");
  while (!rest.empty()) {
    const std::string_view name = take_until(rest, '/');
    if (name == "..") {
      if (size == 0) return Refusal{Status::bad_request, "The path climbs out of the root."};
      --size;
      while (size > 0 && path_[size - 1] != '/') --size;
    } else if (!name.empty() && name != ".") {
      std::memmove(path_.data() + size, name.data(), name.size());
      size += name.size();
      path_[size++] = '/';
    }
  }
  path_.resize(names_folder_ ? size : size - 1);
  return std::nullopt;
}

// Built from the cleaned path, not from the client's text: a browser would take `//example.com/`
// or `/\example.com/` for another site.
void Target::write_folder_location(fmt::appender out) const {
  *out++ = '/';
  write_encoded(out, path(), path_alphabet);
  *out++ = '/';
  if (query_.empty()) return;
  *out++ = '?';
  write_encoded(out, query_, query_alphabet);
}

}  // namespace ladder::http
