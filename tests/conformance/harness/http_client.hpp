#pragma once

#include <map>
#include <string>

#include "harness/peer.hpp"

namespace ladder::conformance {

struct Reply {
  int status = 0;
  std::map<std::string, std::string> fields;  ///< By name in lower case.
  std::string body;

  /// Empty if there is no such field.
  std::string field(const std::string& name) const {
    return fields.contains(name) ? fields.at(name) : "";
  }
};

/// An HTTP/1.1 request head. Each line of `fields` ends in CRLF.
std::string request(const std::string& target, const std::string& fields = "",
                    const std::string& method = "GET");

/// A Peer that reads replies, and throws a Failure at one that is malformed.
class HttpClient : public Peer {
 public:
  using Peer::Peer;

  /// Leaves the body unread.
  Reply receive_head();
  Reply receive_reply();

  Reply ask(std::string_view bytes);
  Reply get(const std::string& target, const std::string& fields = "");
};

}  // namespace ladder::conformance
