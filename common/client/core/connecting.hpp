#pragma once

#include <memory>
#include <vector>

#include "client/types.hpp"
#include "net/address.hpp"
#include "net/fd.hpp"
#include "tls/stream.hpp"

// What the blocking and the asynchronous connection do alike.
namespace ladder::client {

/// Returns `options`, or throws std::invalid_argument.
Options checked(Options options);

/// The broker's addresses, to be tried in order. Throws Error.
std::vector<Address> find_broker(const Options& options);

/// A TCP socket, not yet connected, with socket() `flags`. If it is empty, errno says why.
Fd open_socket(const Address& address, int flags);

/// Our side of a TLS connection, or null if `options` asks for none. Throws Error.
std::unique_ptr<tls::Stream> start_tls(const Options& options);

/// After a failed handshake, tells the broker why, if the socket has room at once.
void send_alert(int socket, tls::Stream& stream);

/// Makes poll() report POLLOUT only when the kernel has transmitted all that was written.
void poll_for_empty_send_buffer(int socket);

/// Makes close() send a reset. To the broker a plain close is a half-close, after which it would
/// still have our requests run.
void reset_on_close(int socket);

/// For a connect() that failed with `error`.
Error unreachable(const Options& options, int error);
/// For a recv() that failed with `error`, or with 0 for the end of input.
Error connection_lost(int error);
Error tls_failed(const tls::Failure& failure);

}  // namespace ladder::client
