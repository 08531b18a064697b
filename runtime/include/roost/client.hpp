#pragma once

#include <roost/actor.hpp>
#include <roost/command.hpp>
#include <roost/future.hpp>
#include <roost/gang.hpp>
#include <roost/options.hpp>
#include <roost/status.hpp>
#include <roost/supervision.hpp>
#include <roost/task.hpp>
#include <roost/this_actor.hpp>

#include <algorithm>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

namespace roost {

struct client_parts;

/// Call this first in `main`. A local cluster runs the same program as its scheduler, nanny and
/// workers, and in those this does their work and does not return.
void init(int argc, char** argv);

/// Submits work and makes futures. Copies share one connection, which any number of threads may
/// use, and which closes with the last copy: unfinished work is then cancelled.
class client {
public:
  /// Starts a scheduler, a nanny and workers that end with this client. Throws roost::error.
  static client local(const local_options& options = {});
  /// Joins the cluster whose scheduler wrote the file, waiting for both if need be. This program is
  /// sent to the hosts that run its tasks. Throws roost::error.
  static client connect(const std::string& cluster_file, const connect_options& options = {});
  /// In a Slurm, LSF or PBS job of several nodes, starts a cluster on all of them, which ends with
  /// this client. Anywhere else it is `local()`. Throws roost::error.
  static client allocated();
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

  /// As `submit`, for a function that returns a `std::vector` of `count` values. Each becomes an
  /// object of its own, which is fetched, freed and computed again apart from the others.
  template <class Function, class... Args>
  auto submit_outputs(std::size_t count, Function function, const Args&... args) const {
    using values = typename detail::signature<Function>::result::value_type;
    static_assert(detail::vector_of_values<values>,
                  "Roost: with a count, submit_outputs needs a task that returns a std::vector.");
    const auto outputs = states_of_outputs(count, function, args...);
    return std::vector<future<typename values::value_type>>(outputs.begin(), outputs.end());
  }

  /// The same for a function that returns a `std::tuple` or a `std::pair`: a tuple of futures.
  template <class Function, class... Args>
    requires(!std::is_arithmetic_v<Function>)
  auto submit_outputs(Function function, const Args&... args) const {
    using values = typename detail::signature<Function>::result::value_type;
    static_assert(
        detail::tuple_like<values> && !std::ranges::range<values>,
        "Roost: without a count, submit_outputs needs a task that returns a tuple or a pair.");
    const auto outputs = states_of_outputs(std::tuple_size_v<values>, function, args...);
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return std::tuple{future<std::tuple_element_t<Index, values>>{outputs[Index]}...};
    }(std::make_index_sequence<std::tuple_size_v<values>>{});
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

  /// Runs `function(member, args...)` on several workers, which start together and fail together.
  /// This client's options are each member's, and `retries` restarts them all. The future is of a
  /// vector of their results, by rank.
  template <class Function, class... Args>
  auto gang(const gang_shape& shape, Function function, const Args&... args) const {
    using signature = detail::signature<Function>;
    const detail::gang_submission call{*session_, erase(function), options_, shape};
    return typename detail::gang_future<typename signature::result::value_type>::type{
        signature::call(call, gang_member{}, args...).state()};
  }

  /// Starts `T(args...)` in a worker of its own, and returns without waiting for it. The actor
  /// lives while a handle does, or if it is named or detached until it is stopped. Throws
  /// roost::error.
  template <class T, class... Args>
  actor<T> spawn(const Args&... args) const {
    return spawn_tree(options_.supervision, {child<T>("", options_, args...)})
        .template child<T>("");
  }
  /// Starts the children under a supervisor. This client's `name` and `detached` are the tree's,
  /// and its other options are those of each actor that leaves them at their defaults.
  [[nodiscard]] supervision_tree supervise(const restart_policy& policy,
                                           std::vector<child_spec> children) const;
  /// A named actor, or `TREE/CHILD` of a named tree. Throws `invalid_request` if there is none.
  template <class T>
  [[nodiscard]] actor<T> lookup(const std::string& name) const {
    const auto slash = std::min(name.find('/'), name.size());
    return lookup_tree(name.substr(0, slash))
        .child<T>(name.substr(std::min(slash + 1, name.size())));
  }
  [[nodiscard]] supervision_tree lookup_tree(const std::string& name) const;

  /// Runs a command. Without a handler its output goes to this process's own.
  future<void> run(const command& what, output_handler on_output = {}) const;
  /// Runs it as a gang, with `RANK`, `WORLD_SIZE`, `MASTER_ADDR` and `MASTER_PORT` set.
  future<void> run_gang(const gang_shape& shape, const command& what,
                        output_handler on_output = {}) const;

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
  /// scheduler keeps. Throws `wait_timed_out` past the limit.
  [[nodiscard]] std::vector<std::string> who_has(const any_future& object,
                                                 timeout limit = {}) const;

  /// Where the task stands, and why it waits if it does. Any client's task can be asked about.
  [[nodiscard]] task_status explain(task_id task) const;
  [[nodiscard]] task_status explain(const any_future& task) const { return explain(task.id()); }
  [[nodiscard]] cluster_status status() const;
  /// Ends the scheduler and all its nannies, and with them every client's work.
  void shutdown() const;

  /// Closes the connection for all copies, and waits until a local cluster is gone.
  void close() const;

private:
  friend client_parts parts_of(const client& cluster);
  class connection;
  explicit client(std::shared_ptr<connection> link);

  template <class Function>
  static detail::erased_function erase(Function function) {
    return reinterpret_cast<detail::erased_function>(+function);
  }
  template <class Function, class... Args>
  auto states_of_outputs(std::size_t count, Function function, const Args&... args) const {
    detail::submission_of_outputs call{*session_, erase(function), options_, count};
    detail::signature<Function>::call(call, args...);
    return std::move(call.outputs);
  }
  [[nodiscard]] supervision_tree spawn_tree(const restart_policy& policy,
                                            std::vector<child_spec> children) const;
  std::shared_ptr<future_state> put_value(const std::function<void(value_writer)>& write) const;

  std::shared_ptr<connection> connection_;
  client_session* session_;
  task_options options_;
};

} // namespace roost
