// Waits for a byte that another thread sends after 0.2 s, in four ways, and prints what each cost.

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>

#include <array>
#include <csignal>
#include <ctime>
#include <thread>

#include "app/exit_status.hpp"
#include "net/error.hpp"
#include "uring/handler.hpp"

namespace {

using namespace ladder;

char by_busy_polling(int socket) {
  char byte = 0;
  while (::recv(socket, &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN) continue;
  return byte;
}

char by_signal(int socket) {
  // Blocked first: a SIGIO that came before sigwait() would otherwise end the program.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGIO);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const f_owner_ex this_thread{F_OWNER_TID, ::gettid()};
  check(::fcntl(socket, F_SETOWN_EX, &this_thread), "fcntl");
  check(::fcntl(socket, F_SETFL, O_ASYNC), "fcntl");

  char byte = 0;
  int signal = 0;
  while (::recv(socket, &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN) {
    ::sigwait(&signals, &signal);
  }
  return byte;
}

char by_readiness(int socket) {
  pollfd wanted{.fd = socket, .events = POLLIN};
  char byte = 0;
  do {
    ::poll(&wanted, 1, -1);
  } while (::recv(socket, &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN);
  return byte;
}

char by_completion(int socket) {
  struct Receiver : uring::Handler {
    using Handler::Handler;
    void on_completion(uring::Completion& completion) override { got = completion.result; }
    int got = 0;
  };
  uring::Ring ring;
  Receiver receiver(ring);
  const uring::Loan<char> buffer = uring::make_buffer(1);
  receiver.submit_receive(socket, buffer, 0);
  ring.run();
  return receiver.got == 1 ? buffer.memory()[0] : '\0';
}

void measure(std::string_view name, char (*wait_for_byte)(int)) {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "socketpair");
  const Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  const std::jthread sender([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    ::send(theirs.get(), "x", 1, 0);
  });
  const std::clock_t start = std::clock();
  if (wait_for_byte(ours.get()) != 'x') throw std::runtime_error("the byte did not arrive");
  fmt::print("{:<13}{:6.1f} ms of CPU\n", name, 1e3 * (std::clock() - start) / CLOCKS_PER_SEC);
}

}  // namespace

int main() {
  return exit_status_of([] {
    measure("busy polling", by_busy_polling);
    measure("signal", by_signal);
    measure("readiness", by_readiness);
    measure("completion", by_completion);
  });
}
