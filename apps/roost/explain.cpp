#include "apps/roost/explain.hpp"

#include "apps/roost/parts/exit_status.hpp"
#include "apps/roost/parts/text.hpp"

#include <fmt/core.h>

namespace roost::cli {

int execute(const explain_request& request) {
  const auto id = parse_id(request.task);
  if (!id)
    throw usage_error{"'" + printable(request.task) +
                      "' is not a task id such as 8f9c2e1a77b0-17; 'roost status' lists some"};
  return reporting_failure([&] {
    const auto task = connect(request.cluster).explain(*id);
    if (task.state == "unknown")
      throw usage_error{to_string(*id) + ": " + task.reason};
    fmt::print("task {} ({}): {}\n{}\n", to_string(*id), printable(task.function), task.state,
               printable(task.reason, 4000));
    if (!task.history.empty())
      fmt::print("history:\n");
    for (const auto& event : task.history)
      fmt::print("  {}\n", printable(event, 1000));
    return exit_success;
  });
}

} // namespace roost::cli
