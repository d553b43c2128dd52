#pragma once

/// \file
/// Two ways to make a send cheaper, which any model can use. Each follows a hint of the Output.
///
/// An early FIN: if the Output is the connection's `last`, MSG_MORE holds its final packet back
/// until the shutdown that follows, and one packet carries both.
/// No copy: if the Output has a `memory_file`, sendfile() sends that in place of the last piece.

#include <sys/socket.h>

#include <cstddef>

#include "net/output.hpp"

namespace ladder {

/// The flag for a send of all of the pieces.
inline int early_fin_flag(const Output& output) {
  return output.last ? MSG_MORE : 0;
}

/// For an output that has a `memory_file`: the same, with that file in place of the last piece.
Output with_memory_file_as_range(const Output& output);

/// Both shortcuts for a stage that gives its sends to the kernel and is told when they complete.
/// The kernel waits for room on its behalf, and we call sendfile() only then. For one socket.
class Shortcuts {
 public:
  struct Choice {
    bool early_fin = false;
    bool zero_copy = false;
  };

  Shortcuts(int socket, Choice choice) : socket_(socket), choice_(choice) {}

  /// `message` has all of the pieces. Cuts it to those that must be copied, and returns its flags.
  int before_send(const Output& output, msghdr& message);
  /// The send took `sent` bytes. Goes on with sendfile() if that is next, and never waits. Returns
  /// how many bytes have left in all.
  std::size_t after_send(const Output& output, std::size_t sent);
  /// The send failed with EAGAIN. The kernel will wait for room in the next one.
  void after_no_room();

 private:
  bool uses_memory_file(const Output& output) const;
  bool set_nonblocking(bool wanted);

  int socket_;
  Choice choice_;
  bool is_nonblocking_ = false;
  iovec one_byte_{};
};

}  // namespace ladder
