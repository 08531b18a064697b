#pragma once

#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/run/sweep.hpp"
#include "apps/roost/input/table.hpp"
#include "apps/roost/output/work.hpp"

namespace roost::cli {

class console;

/// After so many failures no further command starts.
struct halt_rule {
  std::uint64_t failures = 1;
  bool stops_running = false;
};

/// The flags and the command given to `roost run`.
struct run_request {
  command pattern{};
  std::optional<std::string> each{};
  std::optional<std::string> table{};
  std::optional<std::string> array{};
  std::optional<object_id> failed{};
  table_options rows{};
  typed_flags flags{};
  std::vector<object_id> after{};
  std::optional<halt_rule> halt{};
  std::optional<std::string> resume{};
  bool allow_changed_command = false;
  bool detach = false;
  bool dry_run = false;
  bool json = false;
  local_options cluster{};
  cluster_access remote{.patience = seconds{20}}; ///< With a file, no cluster is started.
};

/// Returns the exit status, or ends the process by the signal that stopped it. Throws usage_error.
int execute(run_request request);

/// What `execute` has made of a request, for the three ways in which it can go on.
struct prepared_run {
  const run_request& request;
  sweep& tasks;
  input_source* inputs; ///< Null if the command runs once.
  console& terminal;

  [[nodiscard]] work recorded_work() const;
  /// Calls `take` with each input and its task, waiting for the inputs if need be.
  void for_each_task(const std::function<void(job_input, const planned_task&)>& take) const;
  /// Throws usage_error if `--pool` names none of the cluster's.
  void check_pool(const client& cluster) const;
};

class resume_file;

/// Runs the tasks, and prints their results. `record` may be null.
int run_attached(const prepared_run& run, resume_file* record);
/// Submits the tasks as a job, for `--detach`.
int detach(const prepared_run& run);

} // namespace roost::cli
