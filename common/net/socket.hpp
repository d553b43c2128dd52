#pragma once

#include <sys/types.h>

#include <span>

#include "net/output.hpp"

namespace ladder {

/// Whether a call that failed with `error` left the connection usable: it would have blocked, its
/// socket timeout passed, or a signal interrupted it.
bool try_again(int error);

/// One gathered write of `pieces`, which never raises SIGPIPE. Returns as sendmsg() does.
ssize_t send_pieces(int socket, std::span<const iovec> pieces, int flags = 0);

/// setsockopt() for an int. Throws std::system_error.
void set_option(int socket, int level, int option, int value);

/// Sets the options that each of our connections has. Throws std::system_error.
void set_connection_options(int socket);

}  // namespace ladder
