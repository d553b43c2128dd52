#pragma once

/// \file
/// Keeps connections from using up the process's memory. Any thread may call these.
///
/// Under a limit such as `ulimit -d`, to catch std::bad_alloc is not enough. Once the last byte has
/// gone, the next allocation to fail may be any: one inside Qt, or one that closing a connection
/// needs. So a server stops accepting, and then ends connections, while some memory is still left.

#include <cstddef>

namespace ladder {

/// With less than this to spare, a server stops accepting.
inline constexpr std::size_t spare_bytes_to_accept = std::size_t{3} << 20;
/// With less than this, it ends each connection that it is about to serve.
inline constexpr std::size_t spare_bytes_to_serve = std::size_t{2} << 20;

/// For a thread that lasts as long as the server. When `new` fails, it gets 256 KiB more, once.
void keep_reserve_for_this_thread();

/// Whether this thread could allocate so much more. It tries, and frees it again. malloc keeps that
/// memory, so the next call makes no system call. The first refusal writes a line to the log.
bool has_spare_memory(std::size_t bytes);

/// The same for `spare_bytes_to_serve`, but cheap enough for every step of a connection: after a
/// success, the thread's next few calls do not look.
bool has_memory_for_a_step();

}  // namespace ladder
