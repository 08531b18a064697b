#pragma once

#include <roost/future.hpp>

namespace roost {

class kept_promise;

/// What all promises can do, whatever their type. Copies share one answer, and any thread may use
/// them. If the last copy goes without an answer, the calls fail with `task_failed`.
class any_promise {
public:
  /// Throws `invalid_request` outside an actor.
  any_promise();

  /// Fails the calls, as if their method had thrown that.
  void set_exception(const std::exception_ptr& thrown) const;
  [[nodiscard]] bool is_set() const;
  [[nodiscard]] const std::shared_ptr<kept_promise>& state() const { return state_; }

protected:
  void set_written(const std::function<void(value_writer)>& write) const;
  void set_future(const any_future& source) const;

private:
  std::shared_ptr<kept_promise> state_;
};

/// An answer that an actor gives later. A method returns it in place of a `T`, and keeps a copy.
/// Setting it twice throws `invalid_request`.
template <class T>
class promise : public any_promise {
public:
  void set_value(const T& value) const {
    set_written([&](value_writer to) { write_value<T>(to, value); });
  }
  /// The calls get that future's outcome, once it has one.
  void set_value(const future<T>& source) const { set_future(source); }
};

template <>
class promise<void> : public any_promise {
public:
  void set_value() const {
    set_written([](value_writer to) { to.null(); });
  }
  void set_value(const future<void>& source) const { set_future(source); }
};

} // namespace roost
