#include "apps/roost/commands/observing/pool_status.hpp"

#include "apps/roost/text/text.hpp"

#include <fmt/format.h>

#include <sstream>

namespace roost::cli {
namespace {

constexpr std::size_t log_lines_shown = 5;

void print_job(const job_status& x) {
  fmt::print("  {} {}{}{}{}\n", printable(x.id), x.state,
             x.nanny.empty() ? "" : " as " + printable(x.nanny),
             x.reason.empty() ? "" : ": " + printable(x.reason, 600),
             x.estimate.empty() ? "" : ", expected to start at " + printable(x.estimate));
  std::vector<std::string> lines;
  std::istringstream log{x.log_tail};
  for (std::string line; std::getline(log, line);)
    lines.push_back(line);
  for (auto at = lines.size() - std::min(lines.size(), log_lines_shown); at < lines.size(); ++at)
    fmt::print("    | {}\n", printable(lines[at], 300));
}

} // namespace

void print_pools(const std::vector<pool_status>& pools) {
  for (const auto& x : pools) {
    fmt::print("\nPool {} ({}), {}{} job{}{}\n", printable(x.name), printable(x.kind),
               x.minimum == x.maximum ? "" : fmt::format("{} to ", x.minimum), x.maximum,
               x.maximum == 1 ? "" : "s", x.paused ? ", paused" : "");
    if (!x.problem.empty())
      fmt::print("  ! {}\n", printable(x.problem, 2000));
    for (const auto& job : x.jobs)
      print_job(job);
  }
}

} // namespace roost::cli
