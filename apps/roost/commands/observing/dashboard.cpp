#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "runtime/api/observer.hpp"

#include <roost/observe.hpp>

#include <fmt/format.h>

namespace roost::cli {

subcommand dashboard_subcommand() {
  struct dashboard_request {
    cluster_access cluster{};
    std::string address{};
  };
  const auto request = std::make_shared<dashboard_request>();
  subcommand it{"dashboard", "Print the link to a cluster's dashboard, starting it if need be",
                "--cluster FILE [OPTIONS]",
                "Whoever has the link can see all tasks' names, errors and output."};
  add_access(it, request->cluster);
  it.add("--listen", "HOST:PORT", request->address, read_text,
         "Where the scheduler is to serve it, if it does not yet\n(default: any port of its "
         "127.0.0.1)");
  it.run = [request] {
    return reporting_failure([&] {
      const auto cluster = connect(request->cluster);
      if (!request->address.empty() &&
          !observer{cluster}.ask<wire::dashboard_seen>(wire::ask_dashboard{}).link.empty())
        fmt::print(stderr, "roost: a dashboard runs already, and keeps its address; to move it, "
                           "start the scheduler again with --dashboard\n");
      fmt::print("{}\n", dashboard_link(cluster, request->address));
      return exit_success;
    });
  };
  return it;
}

} // namespace roost::cli
