#include "net/address.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <cstring>
#include <memory>

#include "net/error.hpp"

namespace ladder {

std::uint16_t Address::port() const {
  if (family() == AF_INET6) return ntohs(reinterpret_cast<const sockaddr_in6*>(get())->sin6_port);
  return ntohs(reinterpret_cast<const sockaddr_in*>(get())->sin_port);
}

std::string Address::to_string() const {
  std::array<char, NI_MAXHOST> host{};
  ::getnameinfo(get(), size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  if (family() == AF_INET6) return fmt::format("[{}]:{}", host.data(), port());
  return fmt::format("{}:{}", host.data(), port());
}

std::vector<Address> resolve(std::string host, std::uint16_t port) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
  if (error == EAI_SYSTEM) check(-1, "getaddrinfo");  // The cause is in errno.
  if (error != 0) {
    throw std::runtime_error(
        fmt::format("cannot find the host '{}' ({}); give a name or an address such as 127.0.0.1",
                    host, ::gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);

  std::vector<Address> addresses;
  // IPv4 first, so that a server on "localhost" is found by a client of 127.0.0.1.
  for (const int family : {AF_INET, AF_INET6}) {
    for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
      if (entry->ai_family != family) continue;
      Address& address = addresses.emplace_back();
      std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
      address.size = entry->ai_addrlen;
    }
  }
  return addresses;
}

Address local_address(int socket) {
  Address address;
  check(::getsockname(socket, reinterpret_cast<sockaddr*>(&address.storage), &address.size),
        "getsockname");
  return address;
}

// getpeername() fails once the peer has sent a reset, so a client could keep its address out of a
// log. SO_PEERNAME still answers. It refuses a size that is too large, so we try IPv4's first.
std::optional<Address> remote_address(int socket) {
  Address address{.size = sizeof(sockaddr_in)};
  const auto ask = [&] {
    return ::getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &address.storage, &address.size) == 0;
  };
  if (!ask()) return std::nullopt;
  if (address.family() == AF_INET) return address;

  address.size = sizeof(sockaddr_in6);
  if (address.family() == AF_INET6 && ask()) return address;
  return std::nullopt;
}

}  // namespace ladder
