#pragma once

#include <cstddef>
#include <string>

#include "net/address.hpp"
#include "net/clock.hpp"

namespace ladder::load {

/// In one run. Each request's times are kept until the run ends.
inline constexpr std::size_t max_requests = 10'000'000;

/// A request, and the reply that it must get.
struct Exchange {
  std::string request;
  std::string reply;
};

/// The flags in main.cpp describe these.
struct Settings {
  Address server;
  Exchange usual;
  Exchange slow;
  std::size_t slow_one_in = 0;
  std::string refusal;
  bool http = false;
  bool reconnect = false;

  std::size_t rate = 0;
  std::size_t connections = 100;
  std::size_t depth = 1;
  std::size_t idle = 0;
  std::size_t seed = 1;
  Duration length = std::chrono::seconds(1);
  Duration patience{};
  Duration timeout = std::chrono::seconds(10);
  bool sleep = false;
};

}  // namespace ladder::load
