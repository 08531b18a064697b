#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "runtime/hosting/pooled_cluster.hpp"

#include <fmt/format.h>

#include <charconv>

namespace roost::cli {
namespace {

constexpr const char* footer = R"(A short CONFIG.toml:
  [pool.main]
  kind = "slurm"      # or lsf, pbs, sge, htcondor, kubernetes, ssh or local
  cores = 8
  memory = "32GB"
  walltime = "4h"
  maximum = 10        # jobs, as the work needs them

Ctrl-C or 'roost down' cancels every job.)";

int read_process(std::string_view flag, const std::string& text) {
  int pid = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), pid).ptr !=
          text.data() + text.size() ||
      pid <= 0)
    throw usage_error{std::string{flag} + " needs the id of a process"};
  return pid;
}

struct up_request {
  std::string config{};
  std::string cluster_file{};
  std::string state{};
  bool detach = false;
  bool dry_run = false;
  std::optional<int> owner{};
};

void execute(const up_request& request) {
  auto config = read_cluster_config(request.config);
  if (!request.cluster_file.empty())
    config.cluster_file = request.cluster_file;
  if (!request.state.empty())
    config.state = request.state;
  if (request.dry_run) {
    for (const auto& each : config.pools)
      fmt::print("{}{}", config.pools.size() > 1 ? fmt::format("\n# Pool {}\n", each.name) : "",
                 job_script(config, each.name));
  } else if (request.detach) {
    const auto log = start_detached(config);
    fmt::print("The scheduler runs, and logs to {}.\nUse it with --cluster {}, and end it with "
               "'roost down'.\n",
               log, config.cluster_file);
  } else {
    serve_pools(config, request.owner);
  }
}

} // namespace

subcommand up_subcommand() {
  const auto request = std::make_shared<up_request>();
  subcommand it{"up", "Start a scheduler and its pools of batch jobs, pods or SSH hosts",
                "CONFIG.toml [OPTIONS]", footer};
  it.add("CONFIG.toml", "", request->config, read_text, "The pools");
  add_cluster(
      it, request->cluster_file,
      "Where to write its addresses and the key\n(default: cluster.json beside CONFIG.toml)");
  it.add("--state", "DIR", request->state, read_text, "Keep the scheduler's journal there");
  it.add_switch("--detach", request->detach, "Return once it runs, and leave it running");
  it.add_switch("--dry-run", request->dry_run, "Print each pool's job script, and start nothing");
  it.add("--owner", "PID", request->owner, read_process, "End when that process does");
  it.run = [request] {
    if (request->config.empty())
      throw usage_error{"give the file that describes the pools; see 'roost up --help'"};
    if (request->detach && request->owner)
      throw usage_error{"--detach excludes --owner"};
    return serve([&] { execute(*request); });
  };
  return it;
}

} // namespace roost::cli
