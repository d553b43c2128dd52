#pragma once

#include <functional>
#include <string_view>

namespace ladder {

/// Prints the program's name and `message` on standard error, as one line whatever it holds.
void say(std::string_view message);

/// Runs `body` and returns the program's exit status: 0, or, if it throws, 2 for a UsageError, 69
/// for Unavailable and 1 for anything else, after one line on standard error.
int exit_status_of(const std::function<void()>& body);

/// Call it before opening anything. In a program started with `2>&-`, the first socket or eventfd
/// would become descriptor 2, and get every message.
void reserve_standard_descriptors();

}  // namespace ladder
