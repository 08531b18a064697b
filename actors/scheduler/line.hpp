#pragma once

#include <vector>

namespace roost::scheduling {

/// A queue that mostly holds one element, for which std::deque would take over 600 bytes.
template <class T>
class line {
public:
  using const_iterator = typename std::vector<T>::const_iterator;

  [[nodiscard]] const_iterator begin() const { return all_.begin() + gone_; }
  [[nodiscard]] const_iterator end() const { return all_.end(); }
  [[nodiscard]] std::size_t size() const { return end() - begin(); }
  [[nodiscard]] bool empty() const { return begin() == end(); }
  [[nodiscard]] const T& front() const { return *begin(); }
  [[nodiscard]] const T& back() const { return all_.back(); }

  void push_back(const T& last) {
    if (2 * gone_ > std::ssize(all_)) {
      all_.erase(all_.begin(), begin());
      gone_ = 0;
    }
    all_.push_back(last);
  }

  /// It is quick at the front and near the back.
  void erase(const_iterator place) {
    if (place == begin())
      ++gone_;
    else
      all_.erase(place);
  }

private:
  std::vector<T> all_;
  std::ptrdiff_t gone_ = 0;
};

} // namespace roost::scheduling
