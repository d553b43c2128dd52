#pragma once

#include <memory>

#include "net/session.hpp"

namespace ladder {

/// Makes a Service whose open_session() does not fail for lack of memory. If a Session of `inner`
/// does not fit, or leaves too little to spare, the connection gets one that has already ended.
std::unique_ptr<Service> guard_against_lack_of_memory(std::unique_ptr<Service> inner);

}  // namespace ladder
