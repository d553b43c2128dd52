// call-on-ring PORT TEXT: as call, but waits in an io_uring.
#include <iostream>
#include <ladder/client/async_client.hpp>
#include <ladder/net/error.hpp>
#include <ladder/uring/ring.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: call-on-ring PORT TEXT");
  ladder::uring::Ring ring;
  ladder::client::AsyncClient client(ring,
                                     {.port = static_cast<std::uint16_t>(std::stoi(argv[1]))});
  client.call(argv[2], [](const ladder::client::Reply& reply) {
    if (reply.error) throw ladder::client::Error(*reply.error);
    std::cout << reply.body << '\n';
  });
  ring.run();
} catch (const ladder::Unavailable& error) {
  std::cerr << error.what() << '\n';
  return 69;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
