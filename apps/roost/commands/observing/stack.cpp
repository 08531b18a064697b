#include "apps/roost/commands/observing.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <roost/observe.hpp>

#include <fmt/format.h>

namespace roost::cli {
namespace {

struct stack_request {
  cluster_access cluster{};
  std::string task{};
};

void print(const task_stack& x) {
  fmt::print("{} ({}){} on {}{}\n", to_string(x.task), printable(x.function),
             x.rank ? fmt::format(", rank {},", *x.rank) : "", printable(x.worker),
             x.pid != 0 ? fmt::format(", process {}", x.pid) : "");
  auto lines = x.stack.empty() ? "  no stack: " + x.problem + '\n' : format_stack(x.stack);
  lines.pop_back();
  fmt::print("{}\n", printable_lines(lines, lines.size(), ""));
}

int execute(const stack_request& request) {
  require_cluster(request.cluster.file);
  const auto ids =
      request.task.empty() ? std::vector<task_id>{} : std::vector{read_task(request.task)};
  return while_connected(request.cluster, [&](const client& cluster) {
    const auto all = call_stacks(cluster, ids);
    for (const auto& each : all)
      print(each);
    if (all.empty() && ids.empty())
      fmt::print("Nothing runs.\n");
    if (!all.empty() || ids.empty())
      return exit_success;
    const auto task = cluster.explain(ids.front());
    throw usage_error{fmt::format("{} does not run: {}", to_string(ids.front()),
                                  printable_lines(task.reason, 4000))};
  });
}

} // namespace

subcommand stack_subcommand() {
  const auto request = std::make_shared<stack_request>();
  subcommand it{"stack", "Show where running tasks and actors are in their code",
                "--cluster FILE [OPTIONS] [TASK]", "The innermost call comes last."};
  add_access(it, request->cluster);
  it.add("TASK", "", request->task, read_text, "A task's or an actor's id (default: all that run)");
  it.run = [request] { return execute(*request); };
  return it;
}

} // namespace roost::cli
