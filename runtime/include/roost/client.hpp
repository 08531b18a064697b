#pragma once

#include <roost/command.hpp>
#include <roost/future.hpp>
#include <roost/options.hpp>
#include <roost/status.hpp>
#include <roost/task.hpp>

#include <algorithm>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

namespace roost {

class client_session;

/// Call this first in `main`. A local cluster runs the same program as its scheduler, nanny and
/// workers, and in those this does their work and does not return.
void init(int argc, char** argv);

namespace detail {

/// Calls of one function with the same options, on their way to the scheduler.
class submission {
public:
  submission(client_session& to, erased_function function, const task_options& options);
  submission(const submission&) = delete;
  submission& operator=(const submission&) = delete;
  ~submission();

  /// Arguments that cannot be written fail the task.
  std::shared_ptr<future_state> add(const std::function<void(value_writer)>& write_arguments);

private:
  class parts;
  std::unique_ptr<parts> parts_;
};

template <class Arg, class Param, std::size_t Position>
constexpr bool check_argument() {
  static_assert(
      passable_as<Arg, Param>,
      "Roost: this argument (Arg, at Position) does not fit the task's parameter (Param). "
      "Pass a value of the parameter's type, or a future of one.");
  return passable_as<Arg, Param>;
}

template <class Function>
struct signature {
  static_assert(sizeof(Function) == 0,
                "Roost: a task is a function, or a lambda without captures, given to ROOST_TASK.");
};

template <class R, class... Params>
struct signature<R (*)(Params...)> {
  using result = future<std::remove_cvref_t<R>>;

  template <class... Args, std::size_t... Index>
  static constexpr bool fits(std::index_sequence<Index...> /*positions*/) {
    static_assert(sizeof...(Args) == sizeof...(Params),
                  "Roost: the number of arguments differs from the task's number of parameters.");
    if constexpr (sizeof...(Args) == sizeof...(Params))
      return (check_argument<Args, std::remove_cvref_t<Params>, Index + 1>() && ...);
    else
      return false;
  }

  template <class... Args>
  static result call(submission& calls, const Args&... args) {
    if constexpr (fits<Args...>(std::index_sequence_for<Args...>{}))
      return result{calls.add(
          [&](value_writer to) { write_arguments<std::remove_cvref_t<Params>...>(to, args...); })};
    else
      return {};
  }
};

template <class R, class... Params>
struct signature<R (*)(Params...) noexcept> : signature<R (*)(Params...)> {};

template <class Function>
  requires requires(Function f) { +f; } && std::is_class_v<Function>
struct signature<Function> : signature<decltype(+std::declval<Function>())> {};

/// What `put` gives a future of: the type that owns what a view shows.
template <class T>
struct owned {
  using type = T;
};
template <class T, std::size_t Extent>
struct owned<std::span<T, Extent>> {
  using type = std::vector<std::remove_const_t<T>>;
};
template <class T>
struct owned<tensor_view<T>> {
  using type = tensor<std::remove_const_t<T>>;
};
template <class T>
  requires std::is_convertible_v<T, std::string_view>
struct owned<T> {
  using type = std::string;
};

} // namespace detail

/// Submits work and makes futures. Copies share one connection, which any number of threads may
/// use, and which closes with the last copy: unfinished work is then cancelled.
class client {
public:
  /// Starts a scheduler, a nanny and workers that end with this client. Throws roost::error.
  static client local(const local_options& options = {});
  /// Joins the cluster whose scheduler wrote the file, waiting for both if need be. This program is
  /// sent to the hosts that run its tasks. Throws roost::error.
  static client connect(const std::string& cluster_file, const connect_options& options = {});
  /// Inside a task: the client with which it submits tasks of its own.
  static client current();

  /// The same client, submitting with these options.
  [[nodiscard]] client options(task_options with) const;

  /// Runs `function(args...)` on a worker. A future may stand for any argument, also inside a
  /// container; the task then waits for it and gets its value.
  template <class Function, class... Args>
  typename detail::signature<Function>::result submit(Function function,
                                                      const Args&... args) const {
    detail::submission calls{*session_, erase(function), options_};
    return detail::signature<Function>::call(calls, args...);
  }

  /// One task for each item: `function(item, shared...)`.
  template <class Function, class Range, class... Shared>
  std::vector<typename detail::signature<Function>::result> map(Function function, Range&& items,
                                                                const Shared&... shared) const {
    std::vector<typename detail::signature<Function>::result> futures;
    if constexpr (requires { std::size(items); })
      futures.reserve(std::size(items));
    detail::submission calls{*session_, erase(function), options_};
    for (const auto& item : std::forward<Range>(items))
      futures.push_back(detail::signature<Function>::call(calls, item, shared...));
    return futures;
  }

  /// Runs a command. Without a handler its output goes to this process's own.
  future<void> run(const command& what, output_handler on_output = {}) const;

  /// Stores a value once, for any number of tasks to map.
  template <class T>
  future<typename detail::owned<T>::type> put(const T& value) const {
    static_assert(encodable<std::decay_t<const T>>,
                  "Roost cannot send this value. Describe a struct of your own with "
                  "ROOST_FIELDS(type, fields...).");
    return future<typename detail::owned<T>::type>{
        put_value([&](value_writer to) { write_value<std::decay_t<const T>>(to, value); })};
  }

  /// The values, in order. Throws the first error in that order, or `wait_timed_out`.
  template <class T>
  auto gather(const std::vector<future<T>>& futures, timeout limit = {}) const {
    const auto start = std::chrono::steady_clock::now();
    const auto left = [&]() -> timeout {
      if (!limit)
        return {};
      return std::max(seconds{0}, *limit - seconds{std::chrono::steady_clock::now() - start});
    };
    if constexpr (std::is_void_v<T>) {
      for (const auto& each : futures)
        each.get(left());
    } else {
      std::vector<T> values;
      values.reserve(futures.size());
      for (const auto& each : futures)
        values.push_back(each.get(left()));
      return values;
    }
  }

  void cancel(const any_future& task) const { task.cancel(); }
  template <class T>
  void cancel(const std::vector<future<T>>& tasks) const {
    // The last first, so that stopping one does not start the next.
    std::for_each(tasks.rbegin(), tasks.rend(), [](const auto& each) { each.cancel(); });
  }

  /// Has every present host fetch a copy of the object ahead of the tasks that need it.
  void broadcast(const any_future& object) const;
  /// Waits for the object, and gives the slots whose hosts hold it: none for a small one, which the
  /// scheduler keeps.
  [[nodiscard]] std::vector<std::string> who_has(const any_future& object) const;

  /// Where the task stands, and why it waits if it does. Any client's task can be asked about.
  [[nodiscard]] task_status explain(task_id task) const;
  [[nodiscard]] task_status explain(const any_future& task) const { return explain(task.id()); }
  [[nodiscard]] cluster_status status() const;
  /// Ends the scheduler and all its nannies, and with them every client's work.
  void shutdown() const;

  /// Closes the connection for all copies, and waits until a local cluster is gone.
  void close() const;

private:
  class connection;
  explicit client(std::shared_ptr<connection> link);

  template <class Function>
  static detail::erased_function erase(Function function) {
    return reinterpret_cast<detail::erased_function>(+function);
  }
  std::shared_ptr<future_state> put_value(const std::function<void(value_writer)>& write) const;

  std::shared_ptr<connection> connection_;
  client_session* session_;
  task_options options_;
};

} // namespace roost
