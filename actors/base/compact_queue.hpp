#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace roost {

/// A queue in one piece of memory. A std::deque takes 600 bytes for one element, and allocates for
/// every few large ones. A popped element is destroyed only by a later `push_back`, which also
/// invalidates all references, or by `trim`.
template <class T>
class compact_queue {
public:
  using iterator = typename std::vector<T>::iterator;
  using const_iterator = typename std::vector<T>::const_iterator;

  [[nodiscard]] iterator begin() { return all_.begin() + gone_; }
  [[nodiscard]] iterator end() { return all_.end(); }
  [[nodiscard]] const_iterator begin() const { return all_.begin() + gone_; }
  [[nodiscard]] const_iterator end() const { return all_.end(); }
  [[nodiscard]] std::size_t size() const { return end() - begin(); }
  [[nodiscard]] bool empty() const { return begin() == end(); }
  [[nodiscard]] T& operator[](std::size_t index) { return all_[gone_ + index]; }
  [[nodiscard]] T& front() { return *begin(); }
  [[nodiscard]] const T& front() const { return *begin(); }
  [[nodiscard]] const T& back() const { return all_.back(); }

  void push_back(T&& last) {
    if (2 * gone_ > std::ssize(all_))
      drop_gone();
    all_.push_back(std::move(last));
  }
  void pop_front() { ++gone_; }

  /// It is quick at the front and near the back.
  void erase(const_iterator place) {
    if (place == begin())
      pop_front();
    else
      all_.erase(place);
  }

  template <class Predicate>
  void erase_if(Predicate is_unwanted) {
    drop_gone();
    std::erase_if(all_, is_unwanted);
  }

  /// If the queue is empty, frees all but a little of its memory.
  void trim() {
    constexpr std::size_t kept_bytes_max = 64 << 10;
    if (!empty())
      return;
    drop_gone();
    if (all_.capacity() * sizeof(T) > kept_bytes_max)
      all_.shrink_to_fit();
  }

private:
  void drop_gone() {
    all_.erase(all_.begin(), begin());
    gone_ = 0;
  }

  std::vector<T> all_;
  std::ptrdiff_t gone_ = 0;
};

} // namespace roost
