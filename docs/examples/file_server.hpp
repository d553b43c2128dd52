// The file server of one_ring.cpp. It drives HTTP Sessions as stage 05 does, but through the ring
// library, so other Handlers can share its ring.
#pragma once

#include <list>
#include <memory>

#include "net/listener.hpp"
#include "net/session.hpp"
#include "uring/handler.hpp"

class FileServer : ladder::uring::Handler {
 public:
  /// `files` is an HTTP Service. Its Sessions never use their Wakers, so they get ones that do
  /// nothing.
  FileServer(ladder::uring::Ring& ring, const ladder::Listener& listener,
             ladder::ConnectionLimit& limit, ladder::Service& files);

  /// Runs the ring, for all its Handlers, until SIGINT or SIGTERM and the last connection's end.
  void run();

 private:
  class Connection;

  void accept();
  void on_completion(ladder::uring::Completion& completion) override;

  ladder::uring::Ring& ring_;
  const ladder::Listener& listener_;
  ladder::ConnectionLimit& limit_;
  ladder::Service& files_;

  ladder::ConnectionLimit::Slot slot_;  // for the accept in flight
  std::list<std::shared_ptr<Connection>> connections_;
  bool stopping_ = false;
};
