#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/text/exit_status.hpp"

namespace roost::cli {

subcommand down_subcommand() {
  const auto cluster = std::make_shared<cluster_access>();
  subcommand it{"down", "End a cluster's scheduler and nannies, and cancel its jobs",
                "--cluster FILE [OPTIONS]"};
  add_access(it, *cluster);
  it.run = [cluster] {
    return reporting_failure([&] {
      const auto link = connect(*cluster);
      // The cluster was reached, so what can fail now is the cancelling of its jobs.
      return reporting_failure([&] {
               link.shutdown();
               return exit_success;
             }) == exit_success
                 ? exit_success
                 : exit_work_failed;
    });
  };
  return it;
}

} // namespace roost::cli
