#pragma once

namespace ladder {

/// Turns SIGINT and SIGTERM into a descriptor that every I/O model can wait on: an eventfd that
/// becomes readable and, since nobody reads it, stays so for every thread.
///
/// The first call installs the handlers and ignores SIGPIPE. The descriptor is never closed.
int stop_signal_fd();

/// Blocks until SIGINT or SIGTERM has arrived.
void wait_for_stop_signal();

/// Keeps both signals from this thread and from those that it starts afterwards.
void leave_stop_signals_to_others();

}  // namespace ladder
