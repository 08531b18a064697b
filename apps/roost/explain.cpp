#include "apps/roost/cluster_access.hpp"
#include "apps/roost/observing.hpp"
#include "apps/roost/parts/exit_status.hpp"
#include "apps/roost/parts/text.hpp"
#include "apps/roost/subcommands.hpp"

#include <fmt/core.h>

namespace roost::cli {
namespace {

struct explain_request {
  cluster_access cluster{};
  std::string task{};
};

int execute(const explain_request& request) {
  require_cluster(request.cluster.file);
  const auto id = read_task(request.task);
  return reporting_failure([&] {
    const auto task = connect(request.cluster).explain(id);
    if (task.state == "unknown")
      throw usage_error{to_string(id) + ": " + task.reason};
    fmt::print("task {} ({}): {}\n{}\n", to_string(id), printable(task.function), task.state,
               printable(task.reason, 4000));
    if (!task.history.empty())
      fmt::print("history:\n");
    for (const auto& event : task.history)
      fmt::print("  {}\n", printable(event, 1000));
    return exit_success;
  });
}

} // namespace

subcommand explain_subcommand() {
  const auto request = std::make_shared<explain_request>();
  subcommand it{"explain", "Say why a task waits, and what has befallen it",
                "--cluster FILE [OPTIONS] TASK"};
  add_access(it, request->cluster);
  it.flags.push_back({"TASK", "", "Its id, as errors and 'roost status' give it",
                      [&task = request->task](const std::string& text) { task = text; }});
  it.run = [request] { return execute(*request); };
  return it;
}

} // namespace roost::cli
