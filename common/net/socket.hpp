#pragma once

#include <sys/types.h>

#include <span>

#include "net/clock.hpp"
#include "net/output.hpp"

namespace ladder {

/// Whether a call that failed with `error` left the connection sound: it would have blocked, its
/// socket timeout passed, or a signal interrupted it.
bool try_again(int error);

/// One gathered write of `pieces`, which never raises SIGPIPE. Returns as sendmsg() does.
ssize_t send_pieces(int socket, std::span<const iovec> pieces, int flags = 0);

/// Reads the start of `output.file`, if there is one, into `buffer` and adds it to the pieces.
/// False if the read failed or the file has shrunk: the reply can never be completed.
bool read_file_piece(Output& output, std::span<char> buffer);

/// Whether the connection has been reset or has timed out. A stage that neither receives nor sends
/// on a socket, and cannot wait for an error alone, asks every `reset_check_interval`.
bool was_reset(int socket);
inline constexpr Duration reset_check_interval = std::chrono::milliseconds(100);

/// setsockopt() for an int. Throws std::system_error.
void set_option(int socket, int level, int option, int value);

}  // namespace ladder
