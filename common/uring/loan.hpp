#pragma once

#include <concepts>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

namespace ladder::uring {

/// Memory that may be lent to the kernel: a span, and a share in whatever owns it.
///
/// The kernel uses a request's buffer until the request completes, and neither closing the
/// descriptor nor asking to cancel ends that at once. So requests take only Loans, and the Ring
/// keeps each until its completion. The owner must not move or shrink the memory meanwhile.
template <typename Element>
class Loan {
 public:
  /// `memory` must last as long as `owner` does.
  Loan(std::shared_ptr<const void> owner, std::span<Element> memory)
      : owner_(std::move(owner)), memory_(memory) {
    if (!owner_) throw std::invalid_argument("a Loan needs an owner that keeps its memory alive");
  }

  /// Converts a Loan of writable memory to a read-only one, so that a buffer can also be sent.
  template <typename Other>
  Loan(const Loan<Other>& other) requires std::same_as<const Other, Element>
      : owner_(other.owner()), memory_(other.memory()) {}

  /// A part of the memory, with the same owner. Throws std::out_of_range if it is not inside.
  Loan part(std::size_t offset, std::size_t size) const {
    if (offset > memory_.size() || size > memory_.size() - offset) {
      throw std::out_of_range("Loan::part reaches past the end of the memory");
    }
    return {owner_, memory_.subspan(offset, size)};
  }

  std::span<Element> memory() const { return memory_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

 private:
  std::shared_ptr<const void> owner_;
  std::span<Element> memory_;
};

/// `size` uninitialised bytes, which last until every copy of the Loan has gone.
inline Loan<char> make_buffer(std::size_t size) {
  std::shared_ptr<char[]> bytes(new char[size]);
  const std::span<char> memory(bytes.get(), size);
  return {std::move(bytes), memory};
}

/// Takes over `text`, to be sent or written.
inline Loan<const char> lend(std::string text) {
  auto owner = std::make_shared<const std::string>(std::move(text));
  const std::span<const char> memory(*owner);
  return {std::move(owner), memory};
}

}  // namespace ladder::uring
