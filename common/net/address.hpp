#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ladder {

/// An IPv4 or IPv6 address with a port.
struct Address {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  int family() const { return storage.ss_family; }
  std::uint16_t port() const;
  /// `127.0.0.1:8080` or `[::1]:8080`.
  std::string to_string() const;
};

/// The addresses of a name or a numeric host, IPv4 first; `[::1]` may keep its brackets. It blocks
/// while a name is looked up, and throws std::runtime_error if there are none.
std::vector<Address> resolve(std::string host, std::uint16_t port);

/// The address that `socket` is bound to.
Address local_address(int socket);
/// The address at the other end of a TCP socket.
std::optional<Address> remote_address(int socket);

}  // namespace ladder
