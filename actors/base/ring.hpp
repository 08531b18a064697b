#pragma once

#include <cstdint>
#include <vector>

namespace roost {

/// The latest items of an endless sequence, by their numbers in it. It allocates once, and touches
/// only what it has filled.
template <class T>
class ring {
public:
  explicit ring(std::size_t capacity) : capacity_{capacity} {}

  void push(T item) {
    if (items_.size() < capacity_) {
      items_.reserve(capacity_);
      items_.push_back(std::move(item));
    } else {
      (*this)[total_] = std::move(item);
    }
    ++total_;
  }

  [[nodiscard]] std::uint64_t first() const { return total_ - items_.size(); }
  [[nodiscard]] std::uint64_t total() const { return total_; }
  T& operator[](std::uint64_t number) { return items_[number % capacity_]; }
  const T& operator[](std::uint64_t number) const { return items_[number % capacity_]; }

private:
  std::size_t capacity_;
  std::uint64_t total_ = 0;
  std::vector<T> items_;
};

} // namespace roost
