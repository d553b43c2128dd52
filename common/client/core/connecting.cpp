#include "client/core/connecting.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "net/error.hpp"
#include "net/socket.hpp"

namespace ladder::client {
namespace {

// As resolve() takes an IPv6 address.
std::string without_brackets(const std::string& host) {
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

}  // namespace

Options checked(Options options) {
  for (const auto timeout : {options.connect_timeout, options.timeout}) {
    if (timeout.count() <= 0 || timeout > std::chrono::years(1)) {
      throw std::invalid_argument("a timeout must be more than zero and at most a year");
    }
  }
  return options;
}

std::vector<Address> find_broker(const Options& options) {
  try {
    return resolve(options.host, options.port);
  } catch (const std::runtime_error& error) {
    throw Error(Code::unreachable, error.what());
  }
}

Fd open_socket(const Address& address, int flags) {
  Fd socket(::socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!socket) return socket;
  // The OutputQueue has already joined small frames, so Nagle's algorithm would only add delay.
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  // An idle worker sends nothing, and would never learn that the broker's host had died.
  set_option(socket.get(), SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket.get(), IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set_option(socket.get(), IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(socket.get(), IPPROTO_TCP, TCP_KEEPCNT, 3);
  return socket;
}

std::unique_ptr<tls::Stream> start_tls(const Options& options) {
  if (!options.tls) return nullptr;
  try {
    return options.tls->connect(without_brackets(options.host));
  } catch (const tls::Failure& failure) {
    throw tls_failed(failure);
  }
}

void send_alert(int socket, tls::Stream& stream) {
  const std::string_view alert = stream.output();
  ::send(socket, alert.data(), alert.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void poll_for_empty_send_buffer(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1);
}

void reset_on_close(int socket) {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

Error unreachable(const Options& options, int error) {
  return {Code::unreachable,
          fmt::format("cannot connect to {} port {} ({}); is the broker running there?",
                      options.host, options.port, error_text(error))};
}

Error connection_lost(int error) {
  if (error == 0) return {Code::connection_lost, "the broker closed the connection"};
  return {Code::connection_lost,
          fmt::format("the connection to the broker was lost ({})", error_text(error))};
}

Error tls_failed(const tls::Failure& failure) {
  return {Code::tls_failed, fmt::format("TLS with the broker failed: {}", failure.what())};
}

}  // namespace ladder::client
