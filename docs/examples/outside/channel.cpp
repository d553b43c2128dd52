// channel: sends one value to two receivers, and prints what each gets.
#include <iostream>
#include <ladder/sync/channel.hpp>
#include <ladder/sync/mwcas_ring.hpp>

int main() {
  const ladder::sync::Sender<ladder::sync::MwcasRing<int>> sender(16);
  auto first = sender.subscribe();
  auto second = sender.subscribe();
  sender.send(7);
  std::cout << *first.receive().value << ' ' << *second.receive().value << '\n';
}
