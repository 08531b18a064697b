#pragma once

#include <roost/restart.hpp>
#include <roost/units.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace roost {

/// What a task or an actor needs, and what it is allowed. Zero means the default.
struct task_options {
  /// Slots that it holds, by default one for a task and none for an actor; also the thread count
  /// of OpenMP, BLAS, Numba, Polars and their like.
  int cpus = 0;
  /// Devices that it holds, named to it in `CUDA_VISIBLE_DEVICES`; or below 1, its share of one.
  double gpus = 0;
  std::uint64_t memory = 0;     ///< Its budget, reserved for it on its host; or `auto_memory`.
  std::uint64_t memory_max = 0; ///< The budget doubles on each breach, up to this.
  std::optional<seconds> time_limit{}; ///< For each run, from its start.
  int retries = 0;                     ///< Further runs after a failure of its own.
  int priority = 0;                    ///< Higher starts first.
  /// Nannies (`NAME`), slots (`NAME/INDEX`) or pools (`pool:NAME`) that it may run on.
  std::vector<std::string> workers{};
  std::map<std::string, double> resources{}; ///< Named amounts that it holds.
  bool allow_other_workers = false;          ///< Makes `workers` a preference.
  std::map<std::string, std::string> env{};  ///< Environment variables that its worker starts with.
  /// For Python's tasks: a breach of the budget names the lines that held the most.
  bool memory_profile = false;
  /// Its budget on each of its GPUs. Without `gpus`, it shares a GPU that has so much free.
  std::uint64_t gpu_memory = 0;
  /// For gangs: how long members may go without `progress` or a checkpoint.
  std::optional<seconds> stall_limit{};
  /// For Python's tasks: the name of the `roost.Environment` that they run in.
  std::string python_environment{};
  /// How long it may go on once a drain, a cancellation or its time limit has told it to stop. By
  /// default 10 s for a command, and no time for a function.
  std::optional<seconds> grace{};
  int stop_signal = 0; ///< What tells a command to stop; by default SIGTERM.

  // For actors and supervision trees. There `time_limit` and `retries` are each call's.
  std::string name{};    ///< Others can look it up by this, and it is detached.
  bool detached = false; ///< It outlives its handles and its client, until it is stopped.
  restart_type restart = restart_type::transient;
  /// The limit on the restarts of an actor that is in no tree.
  restart_policy supervision{.restarts_max = 5,
                             .period = std::chrono::minutes{1},
                             .backoff_first = std::chrono::milliseconds{10}};
  int mailbox = 4096;       ///< One caller's unanswered calls; the next one waits.
  int checkpoint_every = 1; ///< Calls between two checkpoints; 0 for only on request.
  int max_concurrency = 1;  ///< Over 1, so many calls overlap, each on a thread.
  /// An exception from a method ends this life, so that no half-made change is kept.
  bool restart_on_exception = false;
  seconds shutdown_timeout{5}; ///< How long it gets to end in order before it is killed.
};

/// A cluster on this host. Zero means the default.
struct local_options {
  int workers = 0;          ///< Tasks that run at once; by default, the cores.
  std::uint64_t memory = 0; ///< One worker's budget; by default, an equal share of the host's.
  std::uint64_t host_memory =
      0; ///< What all may use together; by default, RAM or the cgroup limit.
  std::uint64_t store_memory = 0; ///< Objects past this go to disk; by default, a quarter of that.
  std::string local_directory{};  ///< Where they go; by default, `TMPDIR` or /tmp.
  std::map<std::string, double> resources{}; ///< Named amounts that the host offers.
};

struct connect_options {
  seconds patience{60}; ///< How long to wait for the cluster file and its scheduler.
};

} // namespace roost
