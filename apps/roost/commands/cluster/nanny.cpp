#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "runtime/hosting/serving.hpp"

namespace roost::cli {

subcommand nanny_subcommand() {
  const auto options = std::make_shared<nanny_options>();
  auto& into = *options;
  subcommand it{"nanny", "Offer this host's cores and memory to a cluster",
                "--cluster FILE [OPTIONS]",
                "SIGTERM drains it: it hands over its objects, and no task is charged."};
  add_cluster(it, into.cluster_file,
              "The cluster file. With -, it is the first line of stdin,\nand the nanny ends when "
              "stdin does");
  it.add("--name", "NAME", into.name, read_text,
         "It replaces any nanny of this name (default: HOST-PID)");
  it.add("--workers", "N", into.host.workers, read_positive_count,
         "Tasks that run at once (default: the cores)");
  it.add("--memory", "SIZE", into.host.memory, read_size,
         "One worker's budget (default: an equal share)");
  it.add("--host-memory", "SIZE", into.host.host_memory, read_size,
         "What all may use together\n(default: the RAM, or the cgroup's limit)");
  it.add("--store-memory", "SIZE", into.host.store_memory, read_size,
         "Objects past this go to disk (default: a quarter of that)");
  it.add("--local-directory", "DIR", into.host.local_directory, read_text,
         "For those, and for programs (default: TMPDIR or /tmp)");
  it.add("--gpus", "N", into.gpus, read_count, "GPUs to offer (default: those detected)");
  it.add("--granted-gpus", "N", into.granted_gpus, read_count,
         "Likewise, but fail if fewer are detected");
  it.add("--resources", "NAME=N,...", into.host.resources, read_amounts,
         "Named amounts to offer, as in licence=2,disk=0.5");
  it.add("--listen", "HOST:PORT", into.listen, read_text,
         "Where other hosts fetch its objects (default: any port\nof the interface that reaches "
         "the scheduler)");
  it.add("--interface", "NAME", into.interface, read_text,
         "Listen on that network interface, such as ib0");
  it.add_switch("--relay-only", into.relay_only, "Do not listen; objects leave by the scheduler");
  it.add("--drain-grace", "TIME", into.drain_grace, read_time,
         "What running tasks get after SIGTERM (default: 10s)");
  it.add("--death-timeout", "TIME", into.death_timeout, read_time,
         "Exit after this long without a scheduler (default: never)");
  it.add("--lifetime", "TIME", into.lifetime, read_time,
         "Drain after this long, and take no task whose time limit\nreaches beyond that (default: "
         "never)");
  it.add("--drain-at", "SECONDS", into.drain_at, read_time,
         "Likewise, at a time in seconds since 1970");
  it.add("--job", "POOL/NAME", into.job, read_text, "Set by the pool that starts it");
  it.add_switch("--outlive-input", into.outlives_input,
                "With --cluster -: end on a further line, and not when\nstdin ends");
  it.run = [options] {
    require_cluster(options->cluster_file);
    if (options->relay_only && !options->listen.empty())
      throw usage_error{"--listen excludes --relay-only"};
    if (!options->interface.empty() && !options->listen.empty())
      throw usage_error{"--listen excludes --interface"};
    return serve([&] { serve_nanny(*options); });
  };
  return it;
}

} // namespace roost::cli
