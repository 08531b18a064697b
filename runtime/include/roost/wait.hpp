#pragma once

#include <roost/future.hpp>

#include <cstddef>
#include <iterator>
#include <vector>

namespace roost {

/// Hands futures back in the order in which they finish. One thread uses it at a time.
class any_completion_queue {
public:
  any_completion_queue();
  any_completion_queue(any_completion_queue&&) noexcept;
  any_completion_queue& operator=(any_completion_queue&&) noexcept;
  ~any_completion_queue();

  /// Futures that were added and not yet handed back.
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] bool empty() const { return size() == 0; }

protected:
  void add_state(const std::shared_ptr<future_state>& state);
  std::shared_ptr<future_state> next_state(timeout limit);
  /// Throws `wait_timed_out` once `limit` has passed since the queue was made.
  std::shared_ptr<future_state> next_state_within(timeout limit);

private:
  class parts;
  std::unique_ptr<parts> parts_;
};

template <class T>
class completion_queue : public any_completion_queue {
public:
  void add(const future<T>& x) { add_state(x.state()); }

  /// The next finished future; nothing if the queue is empty or none finishes in time.
  std::optional<future<T>> next(timeout limit = {}) {
    if (auto state = next_state(limit))
      return future<T>{std::move(state)};
    return std::nullopt;
  }
};

/// `for (auto f : as_completed(futures))`. More futures may be added inside the loop. If the limit,
/// which is for the whole loop, passes, the loop throws `wait_timed_out`.
template <class T>
class as_completed : public completion_queue<T> {
public:
  explicit as_completed(const std::vector<future<T>>& futures, timeout limit = {}) : limit_{limit} {
    for (const auto& each : futures)
      this->add(each);
  }

  class iterator {
  public:
    using value_type = future<T>;
    using difference_type = std::ptrdiff_t;

    explicit iterator(as_completed& range) : range_{&range} { ++*this; }
    const future<T>& operator*() const { return current_; }
    iterator& operator++() {
      current_ = future<T>{range_->next_state_within(range_->limit_)};
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !current_.valid(); }

  private:
    as_completed* range_;
    future<T> current_;
  };

  iterator begin() { return iterator{*this}; }
  std::default_sentinel_t end() { return {}; }

private:
  timeout limit_;
};

enum class wait_until : std::uint8_t { all_done, first_done, first_error };

template <class T>
struct wait_result {
  std::vector<future<T>> done{};
  std::vector<future<T>> pending{};
};

namespace detail {
void wait_for(const std::vector<any_future>& futures, wait_until until, timeout limit);
} // namespace detail

/// Waits until the condition holds or the limit has passed. Both lists keep the order given.
template <class T>
wait_result<T> wait(const std::vector<future<T>>& futures, wait_until until = wait_until::all_done,
                    timeout limit = {}) {
  detail::wait_for({futures.begin(), futures.end()}, until, limit);
  wait_result<T> out;
  for (const auto& each : futures)
    (each.done() ? out.done : out.pending).push_back(each);
  return out;
}

template <class T>
wait_result<T> wait(const std::vector<future<T>>& futures, seconds limit) {
  return wait(futures, wait_until::all_done, limit);
}

} // namespace roost
