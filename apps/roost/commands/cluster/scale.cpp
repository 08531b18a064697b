#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"

#include <roost/pool.hpp>

namespace roost::cli {
namespace {

struct scale_request {
  cluster_access cluster{};
  std::string pool{};
  std::optional<int> jobs{};
  std::optional<int> minimum{};
  std::optional<int> maximum{};
};

int execute(const scale_request& request) {
  require_cluster(request.cluster.file);
  if (request.jobs ? request.minimum || request.maximum : !request.maximum)
    throw usage_error{"give either a number of jobs, or --maximum and perhaps --minimum"};
  return reporting_failure([&] {
    scale_pool(connect(request.cluster), request.pool,
               request.jobs.value_or(request.minimum.value_or(0)),
               request.jobs.value_or(request.maximum.value_or(0)));
    return exit_success;
  });
}

} // namespace

subcommand scale_subcommand() {
  const auto request = std::make_shared<scale_request>();
  subcommand it{"scale", "Set how many jobs a pool keeps",
                "--cluster FILE [--pool NAME] (JOBS | [--minimum N] --maximum N)",
                "A pool that has paused after failed starts tries again."};
  add_access(it, request->cluster);
  it.add("--pool", "NAME", request->pool, read_text, "Which, if there are several");
  it.add("JOBS", "", request->jobs, read_count, "Keep this many");
  it.add("--minimum", "N", request->minimum, read_count,
         "Or follow demand, from here (default: 0)");
  it.add("--maximum", "N", request->maximum, read_count, "up to here");
  it.run = [request] { return execute(*request); };
  return it;
}

} // namespace roost::cli
