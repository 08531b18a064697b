#include "actors/formats/status.hpp"
#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/observing.hpp"
#include "apps/roost/commands/observing/pool_status.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::cli {
namespace {

using row = std::vector<std::string>;

void print_table(const std::vector<row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& cells : rows)
    for (std::size_t column = 0; column < cells.size(); ++column)
      widths[column] = std::max(widths[column], cells[column].size());
  widths.back() = 0;
  for (const auto& cells : rows)
    for (std::size_t column = 0; column < cells.size(); ++column)
      fmt::print("{:{}}{}", cells[column], widths[column], column + 1 < cells.size() ? "  " : "\n");
}

row describe(const host_status& x) {
  auto offers = x.gpus > 0 ? fmt::format("gpus={} ", x.gpus) : "";
  for (const auto& [name, amount] : x.resources)
    offers += fmt::format("{}={} ", printable(name), amount);
  return {printable(x.name) + (x.draining ? " (draining)" : "") +
              (x.silent_seconds > 0 ? fmt::format(" (silent for {}s)", x.silent_seconds) : ""),
          printable(x.host),
          fmt::format("{}/{}", x.busy_slots, x.slots),
          std::to_string(x.workers),
          std::to_string(x.worker_deaths),
          format_size(x.used_bytes) + " of " + format_size(x.memory_bytes),
          format_size(x.resident_bytes),
          format_size(x.spilled_bytes),
          offers.empty() ? "-" : offers.substr(0, offers.size() - 1)};
}

void print_gpus(const std::vector<host_status>& hosts) {
  std::vector<row> rows{{"NANNY", "GPU", "RESERVED", "BUSY", "MEMORY", "MODEL"}};
  for (const auto& host : hosts)
    for (const auto& x : host.devices) {
      const auto reserved = fmt::format("{}%", x.reserved_percent);
      if (x.memory_bytes == 0)
        rows.push_back({printable(host.name), printable(x.name), reserved, "-", "-", "-"});
      else
        rows.push_back(
            {printable(host.name), printable(x.name),
             reserved + ", " + format_size(x.reserved_bytes), fmt::format("{}%", x.busy_percent),
             format_size(x.used_bytes) + " of " + format_size(x.memory_bytes), printable(x.model)});
    }
  if (rows.size() == 1)
    return;
  fmt::print("\n");
  print_table(rows);
}

void print_actors(const std::vector<actor_status>& actors) {
  if (!actors.empty())
    fmt::print("\nActors:\n");
  for (const auto& x : actors) {
    const std::string indent(2 + 2 * std::size_t{x.depth}, ' ');
    fmt::print("{}{} ({}{}) {}{}{}\n", indent, x.name.empty() ? to_string(x.id) : printable(x.name),
               x.is_supervisor ? "supervisor, " : "", printable(x.type), x.state,
               x.worker.empty() ? "" : " on " + printable(x.worker),
               x.restarts == 0
                   ? ""
                   : fmt::format(", {} restart{}", x.restarts, x.restarts == 1 ? "" : "s"));
    for (const auto& death : x.deaths)
      fmt::print("{}  ! {}: {}\n", indent, death.kind(),
                 printable_lines(death.message(), 300, indent + "    "));
  }
}

void print_helpers(const cluster_status& cluster) {
  bool is_first = true;
  const auto print = [&](const std::string& process, const std::vector<helper_status>& helpers) {
    for (const auto& x : helpers)
      fmt::print("{}  {}: {}, {}{}\n", std::exchange(is_first, false) ? "\nHelpers:\n" : "",
                 printable(process), printable(x.name),
                 x.jobs == 0 ? "idle"
                             : fmt::format("busy for {} s, {} waiting", x.busy_seconds, x.jobs - 1),
                 x.restarts == 0 ? "" : fmt::format(", restarts: {}", x.restarts));
  };
  print("scheduler", cluster.helpers);
  for (const auto& host : cluster.hosts)
    print("nanny " + host.name, host.helpers);
}

void print_status_text(const cluster_status& cluster) {
  std::vector<row> rows{
      {"NANNY", "HOST", "BUSY", "WORKERS", "DEATHS", "MEMORY", "STORED", "SPILLED", "RESOURCES"}};
  std::ranges::transform(cluster.hosts, std::back_inserter(rows), describe);
  if (cluster.hosts.empty())
    fmt::print("No nannies are connected.\n");
  else
    print_table(rows);
  print_gpus(cluster.hosts);
  print_pools(cluster.pools);
  fmt::print("\nTasks: {} running, {} queued, {} waiting for inputs, {} finished, {} failed\n",
             cluster.running, cluster.queued, cluster.waiting, cluster.finished, cluster.failed);
  for (const auto& task : cluster.oldest)
    fmt::print("  {} ({}) {}: {}\n", to_string(task.id), printable(task.function), task.state,
               printable_lines(task.reason, 400, "    "));
  print_actors(cluster.actors);
  print_helpers(cluster);
  if (!cluster.recent_errors.empty())
    fmt::print("\nRecent errors:\n");
  for (const auto& failure : cluster.recent_errors)
    fmt::print("  {}: {}\n", failure.kind(), printable_lines(failure.message(), 400, "    "));
}

void print_status_json(const cluster_status& cluster) {
  fmt::print("{}\n", formats::status_json(cluster));
}

struct status_request {
  cluster_access cluster{};
  bool json = false;
  watching watch{};
};

} // namespace

subcommand status_subcommand() {
  const auto request = std::make_shared<status_request>();
  subcommand it{"status", "Show a cluster's hosts, tasks and recent errors",
                "--cluster FILE [OPTIONS]"};
  add_access(it, request->cluster);
  it.add_switch("--json", request->json, "Print it as JSON");
  request->watch.add_flags(it);
  it.run = [request] {
    return while_connected(request->cluster, [&](const client& cluster) {
      request->watch.repeat(!request->json, [&] {
        (request->json ? print_status_json : print_status_text)(cluster.status());
      });
      return exit_success;
    });
  };
  return it;
}

} // namespace roost::cli
