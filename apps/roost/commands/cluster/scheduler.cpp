#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/input/flag_values.hpp"
#include "runtime/hosting/serving.hpp"

namespace roost::cli {

subcommand scheduler_subcommand() {
  const auto options = std::make_shared<scheduler_options>();
  auto& into = *options;
  subcommand it{"scheduler", "Run the scheduler of a cluster of many hosts",
                "--cluster FILE [OPTIONS]",
                "Whoever can read the cluster file can run code on the cluster."};
  add_cluster(it, into.cluster_file, "Where to write its addresses and the key");
  it.add("--listen", "HOST:PORT", into.listen, read_text,
         "0.0.0.0:PORT or [::]:PORT lets other hosts in\n(default: any port of 127.0.0.1)");
  it.add("--dashboard", "HOST:PORT", into.dashboard, read_text,
         "Serve the dashboard, and print its link; a bare port is on 127.0.0.1");
  it.add("--state", "DIR", into.state_directory, read_text,
         "Keep a journal there, from which a scheduler that is\nstarted again carries on");
  it.add("--liveness", "TIME", into.liveness, read_time,
         "A peer that is silent for this long is lost (default: 30s)");
  it.add("--lineage", "SIZE", into.lineage_bytes, read_size,
         "What may be kept to recompute lost results (default: 1GiB)");
  it.run = [options] {
    require_cluster(options->cluster_file);
    return serve([&] { serve_scheduler(*options); });
  };
  return it;
}

} // namespace roost::cli
