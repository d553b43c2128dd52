#include "harness/http_client.hpp"

#include <cctype>

namespace ladder::conformance {
namespace {

bool is_number(const std::string& text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
}

}  // namespace

std::string request(const std::string& target, const std::string& fields,
                    const std::string& method) {
  return method + " " + target + " HTTP/1.1\r\nHost: localhost\r\n" + fields + "\r\n";
}

Reply HttpClient::receive_head() {
  const std::string first = receive_through("\r\n");
  if (!first.starts_with("HTTP/1.") || first.size() < 15 || !is_number(first.substr(9, 3))) {
    fail("expected a status line, but got " + printable(first));
  }
  Reply reply{.status = std::stoi(first.substr(9, 3))};
  for (std::string line; (line = receive_through("\r\n")) != "\r\n";) {
    line.resize(line.size() - 2);
    const std::size_t colon = line.find(':');
    if (colon == std::string::npos ||
        line.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
      fail("expected a header field, but got " + printable(line));
    }
    std::string name = line.substr(0, colon);
    for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
    std::string value = line.substr(colon + 1);
    value.erase(0, value.find_first_not_of(" \t"));
    if (!reply.fields.emplace(name, value).second) fail("got the field " + name + " twice");
  }
  return reply;
}

Reply HttpClient::receive_reply() {
  Reply reply = receive_head();
  if (reply.status == 100) reply = receive_head();
  if (reply.status == 304) return reply;
  const std::string length = reply.field("content-length");
  if (!is_number(length)) fail("got a reply without a valid Content-Length");
  reply.body = receive(std::stoull(length));
  return reply;
}

Reply HttpClient::ask(std::string_view bytes) {
  send(bytes);
  return receive_reply();
}

Reply HttpClient::get(const std::string& target, const std::string& fields) {
  return ask(request(target, fields));
}

}  // namespace ladder::conformance
