#pragma once

#include <roost/arguments.hpp>
#include <roost/codec.hpp>
#include <roost/result.hpp>
#include <roost/units.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <utility>

namespace roost {

class future_state;

/// No value means no end to the wait.
using timeout = std::optional<seconds>;

/// What a finished task took. Time and memory are those of its last run.
struct task_usage {
  std::uint32_t attempts = 0;
  seconds duration{0};
  std::uint64_t peak_bytes = 0; ///< Sampled, so a short task's may be low.
  std::uint32_t runs = 0;       ///< The attempts, and the runs that a drain cut short.
};

/// What all futures can do, whatever their type. Copies share the object, which is freed with the
/// last of them. A task runs to its end even if nobody holds its future.
class any_future {
public:
  any_future() = default;
  explicit any_future(std::shared_ptr<future_state> state) : state_{std::move(state)} {}

  /// False for a default-constructed future, on which all else throws `invalid_request`.
  [[nodiscard]] bool valid() const { return state_ != nullptr; }
  [[nodiscard]] object_id id() const;
  [[nodiscard]] bool done() const;
  /// Whether it was done in time.
  bool wait(timeout limit = {}) const; // NOLINT(modernize-use-nodiscard)
  /// Waits, and gives its error, or an empty one, without fetching the value.
  [[nodiscard]] roost::error error(timeout limit = {}) const;
  /// Waits.
  [[nodiscard]] task_usage usage() const;
  /// Ends the task with `cancelled`, killing it if it runs. A finished one keeps its outcome.
  void cancel() const;

  /// Calls back once it is done, at once if it is already and otherwise on a thread of the
  /// client's. The callback must be quick, and must neither throw nor wait for a future.
  void on_done(std::function<void()> callback) const;

  [[nodiscard]] const std::shared_ptr<future_state>& state() const;
  friend bool operator==(const any_future&, const any_future&) = default;

protected:
  /// Waits and hands the value to `reader`. Returns the error of the task, the wait or the reader.
  roost::error read(timeout limit, const std::function<void(value_reader)>& reader) const;
  static std::shared_ptr<future_state> adopt(value_reader reference);

private:
  std::shared_ptr<future_state> state_;
};

/// The result of a task, or an object that was put. It can stand for any argument of a task.
template <class T>
class future : public any_future {
public:
  using value_type = T;
  using any_future::any_future;

  /// The value or the error. Past the limit that is `wait_timed_out`, and the task goes on.
  [[nodiscard]] roost::result<T> result(timeout limit = {}) const {
    if constexpr (std::is_void_v<T>) {
      if (auto failure = error(limit))
        return failure;
      return {};
    } else {
      std::optional<T> value;
      auto failure = read(limit, [&](value_reader from) { value.emplace(read_value<T>(from)); });
      if (!value)
        return failure;
      return std::move(*value);
    }
  }

  /// The value; throws the roost::error.
  T get(timeout limit = {}) const { return result(limit).value(); }

private:
  friend struct codec<future>;
};

template <class T>
struct codec<future<T>> {
  static void write(value_writer to, const future<T>& x) { to.reference(x.id()); }
  static future<T> read(value_reader from) { return future<T>{future<T>::adopt(from)}; }
};

template <class T>
struct stands_for<future<T>> {
  using type = T;
  static object_id id(const future<T>& x) { return x.id(); }
};

} // namespace roost
