#pragma once

#include "net/session.hpp"

namespace ladder {

/// Takes the place of a Session for which there was no memory. Its connection is closed at once.
class EndedSession final : public Session {
 public:
  EndedSession() { close(); }
  Output output() override { return {}; }
  void sent(std::size_t /*bytes*/) override {}

 private:
  Step plan(TimePoint /*now*/) override { return {}; }
  void on_input(std::string_view /*bytes*/) override {}
  void on_end_of_input() override {}
  void on_stop() override {}
};

}  // namespace ladder
