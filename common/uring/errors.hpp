#pragma once

namespace ladder::uring {

/// Takes the result of a liburing call that sets a ring up. Throws Unavailable, with the cause and
/// a remedy, if io_uring is missing or blocked, and std::system_error for other failures.
void check_setup(int result);

/// Takes the result of a call that submits or waits. Throws unless a later call may succeed.
void check_enter(int result);

}  // namespace ladder::uring
