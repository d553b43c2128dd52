#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "sync/channel.hpp"
#include "sync/mutex_ring.hpp"
#include "sync/mwcas_ring.hpp"

namespace ladder::sync::test {

/// Its use_count() shows whether a channel still holds it.
using Number = std::shared_ptr<const int>;

inline Number number(int value) {
  return std::make_shared<const int>(value);
}

inline std::string text(const Received<Number>& received) {
  if (received.value) return std::to_string(**received.value);
  if (received.status == Status::lagged) return "lagged:" + std::to_string(received.missed);
  return received.status == Status::closed ? "closed" : "empty";
}

using Buffers = testing::Types<MutexRing<Number>, MwcasRing<Number>>;

/// Names the tests `Suite/mutex.Case` and `Suite/mwcas.Case`.
struct BufferNames {
  template <typename Buffer>
  static std::string GetName(int index) {
    return index == 0 ? "mutex" : "mwcas";
  }
};

}  // namespace ladder::sync::test
