#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/observing.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"
#include "runtime/jobs/detached_job.hpp"

#include <fmt/format.h>

namespace roost::cli {
namespace {

struct explain_request {
  cluster_access cluster{};
  std::string task{};
};

void print(task_id id, const task_status& task) {
  fmt::print("task {} ({}): {}\n{}\n", to_string(id), printable(task.function), task.state,
             printable_lines(task.reason, 4000));
  if (task.pid != 0)
    fmt::print("process {}, at {:.0f}% of a core{}\n", task.pid, 100 * task.cpu_share,
               task.frame ? ", in " + printable(to_string(*task.frame)) : "");
  if (!task.history.empty())
    fmt::print("history:\n");
  for (const auto& event : task.history)
    fmt::print("  {}\n", printable_lines(event, 1000, "    "));
}

/// Counts a job's tasks. The scheduler cannot, since it sees a job only as a stored object.
std::optional<job_tally> tally_of(const client& cluster, object_id id) {
  try {
    return job_reader{cluster, id}.count_rest();
  } catch (const error& failure) {
    if (!failure.is<invalid_request>())
      throw;
    return std::nullopt;
  }
}

int execute(const explain_request& request) {
  require_cluster(request.cluster.file);
  const auto id = read_task(request.task);
  return while_connected(request.cluster, [&](const client& cluster) {
    const auto task = cluster.explain(id);
    if (task.state == "unknown")
      throw usage_error{to_string(id) + ": " + task.reason};
    if (const auto job = task.function.empty() ? tally_of(cluster, id) : std::nullopt) {
      fmt::print("job {}: {} succeeded, {} failed, {} unfinished\n", to_string(id), job->succeeded,
                 job->failed, job->unfinished.size());
      if (!job->unfinished.empty())
        print(job->unfinished.front(), cluster.explain(job->unfinished.front()));
    } else {
      print(id, task);
    }
    return exit_success;
  });
}

} // namespace

subcommand explain_subcommand() {
  const auto request = std::make_shared<explain_request>();
  subcommand it{"explain", "Say why a task waits, and what has befallen it",
                "--cluster FILE [OPTIONS] TASK"};
  add_access(it, request->cluster);
  it.flags.push_back({"TASK", "", "Its id, as errors and 'roost status' give it, or a job's",
                      [&task = request->task](const std::string& text) { task = text; }});
  it.run = [request] { return execute(*request); };
  return it;
}

} // namespace roost::cli
