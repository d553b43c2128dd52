// A proxy that reads whenever there is input keeps all that the slower side has not taken.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "loopback.hpp"

constexpr std::size_t megabyte = 1'000'000;
constexpr std::size_t reply_bytes = 100 * megabyte;
constexpr std::size_t piece_bytes = 64 * 1024;

// The upstream sends a large reply, and the client reads nothing. The proxy reads only while its
// buffer holds less than `limit`.
void try_proxy(const char* name, std::size_t limit) {
  const auto [from_upstream, upstream] = connected();
  const auto [client, to_client] = connected();
  set_option(to_client, SOL_SOCKET, SO_SNDBUF, piece_bytes);  // so that the kernel holds little

  std::array<char, piece_bytes> piece{};
  std::string buffer;
  std::size_t unsent = reply_bytes;
  while (true) {
    const long sent = send(upstream, piece.data(), std::min(piece.size(), unsent), MSG_DONTWAIT);
    if (sent > 0) unsent -= sent;

    if (buffer.size() >= limit || !wait_for(from_upstream, POLLIN, 1000)) break;
    buffer.append(piece.data(), check(recv(from_upstream, piece.data(), piece.size(), 0), "recv"));

    const long passed_on = send(to_client, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (passed_on > 0) buffer.erase(0, passed_on);
  }
  std::printf("%s: the proxy holds %zu MB, and the upstream still has %zu MB\n", name,
              buffer.size() / megabyte, unsent / megabyte);
}

int main() {
  try_proxy("no limit", SIZE_MAX);
  try_proxy("a limit of 64 KiB", piece_bytes);
}
