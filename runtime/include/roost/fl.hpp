#pragma once

#include <roost/client.hpp>
#include <roost/fl/run.hpp>

/// Federated learning. A link holds the model and runs the rounds; nodes dial it, and train.
namespace roost::fl {

namespace detail {
class service;
}

/// A node's code. Define it at namespace scope, so that workers have it too:
///
///     const roost::fl::app classifier{"classifier", {train, evaluate}};
class app {
public:
  app(std::string name, app_functions functions);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Does the tasks of `roost fl node` as its command, whose last argument is the task's folder.
  void answer(const std::string& task_folder) const;

private:
  std::string name_;
};

/// A link or a node, on a thread of its own. It is stopped with its last copy.
class running {
public:
  /// Whether it has ended in time.
  bool wait(timeout limit = {}) const; // NOLINT(modernize-use-nodiscard)
  /// Ends it with `cancelled`, and waits for that unless a link's callback calls it. It can be
  /// resumed from its directory.
  void stop() const;

protected:
  explicit running(std::shared_ptr<detail::service> thread) : service_{std::move(thread)} {}
  std::shared_ptr<detail::service> service_;
};

class link : public running {
public:
  /// Returns once it listens. Throws roost::error.
  explicit link(link_options options);

  [[nodiscard]] const std::vector<std::string>& addresses() const;
  /// Waits for the run. Throws what ended it, such as `quorum_not_met`.
  run_result get() const; // NOLINT(modernize-use-nodiscard)
};

struct node_options {
  std::string invitation{}; ///< The file that `invite` wrote.
  std::string directory{};  ///< For its state and its update. A node that starts again resumes.
  settings parameters{};    ///< For the app, such as where its data is.
  task_options limits{};    ///< For each call of the app: `memory`, `time_limit`, `cpus`, `gpus`.
  seconds patience{0};      ///< It gives up after this long without a link; 0 for never.
  /// Sends the link each error's text, traceback and stderr, which may quote the node's data.
  /// Otherwise only `errors.log` in the node's directory has them.
  bool share_errors = false;
  requirements require{};
  std::string key{}; ///< The PEM file of its private key, if it was invited with the public one.
  /// `http://HOST:PORT` of an HTTP proxy to dial through, or `none`. By default HTTPS_PROXY.
  std::string proxy{};
};

class node : public running {
public:
  /// Runs the app in a worker process that lasts from round to round. Throws roost::error.
  node(const app& code, const node_options& options);
  /// Runs the command for each task, with the task's folder as its last argument. One that calls
  /// `app::answer` stays from task to task.
  node(const command& program, const node_options& options);

  /// Waits until the link's run is complete. Throws what ended it, such as `access_denied`.
  void get() const;
};

struct simulation_options {
  std::size_t nodes = 0; ///< By default, as many as `parts` has.
  partition parts{};     ///< Each node gets its own as `context::examples`.
  settings parameters{}; ///< And beside these, `partition` and `partitions`.
  task_options limits{};
  int workers = 0; ///< Nodes that train at once; by default, the cores.
};

/// Runs a link and its nodes on this host, over loopback. Without a directory in `options` it takes
/// a temporary one. Throws roost::error.
run_result simulate(const app& code, link_options options, const simulation_options& nodes);

/// For `link_options::evaluate`: runs the command as a node would, with the node's name empty.
std::function<metric_map(std::uint32_t, const tensors&)>
evaluate_with(const command& program, const std::string& task_folder);

} // namespace roost::fl
