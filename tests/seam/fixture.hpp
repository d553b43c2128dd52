#pragma once

#include <string>

#include "harness/fixture.hpp"

namespace ladder::conformance {

/// Starts the server with one of the odd Sessions.
class OddServer : public Conformance {
 protected:
  Server& serve(const std::string& session, Flags flags = {}) {
    flags.emplace("--session", session);
    return start(flags);
  }
  static bool is_stage(const char* number) { return subject.protocol.starts_with(number); }
};

}  // namespace ladder::conformance
