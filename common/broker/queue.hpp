#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <utility>

namespace ladder::broker {

/// A deque that holds no memory while it is empty. An empty std::deque holds over 500 bytes, and an
/// idle connection has several.
template <typename T>
class Queue {
 public:
  bool empty() const { return items_ == nullptr; }
  std::size_t size() const { return empty() ? 0 : items_->size(); }
  T& front() { return items_->front(); }
  const T& operator[](std::size_t index) const { return (*items_)[index]; }

  void push_back(T item) { items().push_back(std::move(item)); }
  void push_front(T item) { items().push_front(std::move(item)); }

  T pop_front() {
    T item = std::move(items_->front());
    items_->pop_front();
    if (items_->empty()) items_.reset();
    return item;
  }

  /// Moves all of `other` to the end of this one.
  void append(Queue other) {
    if (empty()) items_.swap(other.items_);
    while (!other.empty()) push_back(other.pop_front());
  }

 private:
  std::deque<T>& items() {
    if (empty()) items_ = std::make_unique<std::deque<T>>();
    return *items_;
  }

  std::unique_ptr<std::deque<T>> items_;
};

}  // namespace ladder::broker
