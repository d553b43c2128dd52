#include "support.hpp"

#include <poll.h>

#include <algorithm>

#include "net/address.hpp"
#include "net/error.hpp"

namespace ladder::client {
namespace {

const int patience_seconds = 20 * test::slowdown();

Fd tcp_socket() {
  return Fd(check(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string built(const std::string& path) {
  return BUILD_FOLDER "/" + path;
}

std::string first_line(Process& process) {
  conformance::wait_until("it prints a line", [&] {
    return contains(process.standard_output(), "\n") || process.ended();
  });
  const std::string output = process.standard_output();
  if (output.empty()) throw std::runtime_error("it ended: " + process.standard_error());
  return output.substr(0, output.find('\n'));
}

std::uint16_t listening_port(Process& process) {
  const std::string line = first_line(process);
  return std::stoi(line.substr(line.rfind(':') + 1));
}

static Words broker_command(const Words& flags) {
  const Words command = Words{built("bin/ladder-03-epoll"), "broker", "--threads", "1"} + flags;
  return std::ranges::count(flags, "--port") > 0 ? command : command + Words{"--port", "0"};
}

Broker::Broker(const Words& flags) : Process(broker_command(flags)), port(listening_port(*this)) {}

Wire::Wire(Fd socket) : socket_(std::move(socket)) {
  const timeval limit{.tv_sec = patience_seconds};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    check(::setsockopt(socket_.get(), SOL_SOCKET, option, &limit, sizeof limit), "setsockopt");
  }
}

void Wire::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto sent =
        TEMP_FAILURE_RETRY(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    bytes.remove_prefix(check(static_cast<int>(sent), "send"));
  }
}

std::string Wire::receive(std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t filled = 0; filled < size;) {
    const auto got = TEMP_FAILURE_RETRY(::recv(socket_.get(), &bytes[filled], size - filled, 0));
    if (check(static_cast<int>(got), "recv") == 0) throw std::runtime_error("the input ended");
    filled += got;
  }
  return bytes;
}

int Wire::drain() {
  while (true) {
    const auto got = TEMP_FAILURE_RETRY(::recv(socket_.get(), nullptr, mib, MSG_TRUNC));
    if (got <= 0) return got == 0 ? 0 : errno;
  }
}

FakeBroker::FakeBroker(bool listening) : socket_(tcp_socket()) {
  const Address any_port = resolve("127.0.0.1", 0).front();
  check(::bind(socket_.get(), any_port.get(), any_port.size), "bind");
  if (listening) listen();
}

void FakeBroker::listen(int backlog) {
  check(::listen(socket_.get(), backlog), "listen");
}

Wire FakeBroker::accept() {
  pollfd ready{socket_.get(), POLLIN};
  if (TEMP_FAILURE_RETRY(::poll(&ready, 1, patience_seconds * 1000)) != 1) {
    throw std::runtime_error("nobody connected");
  }
  return Wire(Fd(check(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept")));
}

std::uint16_t FakeBroker::port() const {
  return local_address(socket_.get()).port();
}

Wire connect_to(std::uint16_t port) {
  Fd socket = tcp_socket();
  const Address address = resolve("127.0.0.1", port).front();
  check(::connect(socket.get(), address.get(), address.size), "connect");
  return Wire(std::move(socket));
}

std::string frame(int kind, const std::string& payload) {
  return std::string{static_cast<char>(payload.size()), static_cast<char>(kind)} + payload;
}

std::string tag(std::uint8_t number) {
  return {0, 0, 0, static_cast<char>(number)};
}

}  // namespace ladder::client
