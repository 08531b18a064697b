#include "apps/roost/cluster_access.hpp"
#include "apps/roost/parts/exit_status.hpp"
#include "apps/roost/subcommands.hpp"

namespace roost::cli {

subcommand down_subcommand() {
  const auto cluster = std::make_shared<cluster_access>();
  subcommand it{"down", "End a cluster's scheduler and nannies", "--cluster FILE [OPTIONS]"};
  add_access(it, *cluster);
  it.run = [cluster] {
    return reporting_failure([&] {
      connect(*cluster).shutdown();
      return exit_success;
    });
  };
  return it;
}

} // namespace roost::cli
