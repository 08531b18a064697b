#include "apps/roost/commands/cluster_access.hpp"

#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"
#include "runtime/hosting/allocation_cluster.hpp"

#include <fmt/format.h>

#include <csignal>

namespace roost::cli {

void add_cluster(subcommand& to, std::string& file, const char* help) {
  to.flags.push_back({"--cluster", "FILE", help, [&file](const std::string& text) { file = text; },
                      "ROOST_CLUSTER"});
}

void add_access(subcommand& to, cluster_access& into, const char* help) {
  add_cluster(to, into.file, help);
  to.add("--connect-timeout", "TIME", into.patience, read_time,
         "How long to wait for the scheduler (default: " + format_time(into.patience) + ")");
}

void require_cluster(const std::string& file) {
  if (file.empty())
    throw usage_error{"give the cluster file with --cluster FILE, or in ROOST_CLUSTER"};
}

client connect(const cluster_access& access) {
  require_cluster(access.file);
  return client::connect(access.file, {.patience = access.patience});
}

client start_or_join(const cluster_access& access, const local_options& host, bool may_spread) {
  if (!access.file.empty())
    return connect(access);
  return may_spread && host.host_memory == 0 && has_further_nodes() ? client::allocated()
                                                                    : client::local(host);
}

int status_for(const error& failure) {
  return failure.is<invalid_request>() || failure.is<unschedulable>() ? exit_wrong_usage
                                                                      : exit_no_cluster;
}

int reporting_failure(const std::function<int()>& action) {
  try {
    return action();
  } catch (const error& failure) {
    fmt::print(stderr, "roost: {}: {}\n", failure.kind(), printable_lines(failure.message(), 2000));
    return status_for(failure);
  }
}

int serve(const std::function<void()>& role) {
  // The end of whoever reads the log is no reason to end the cluster.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  return reporting_failure([&] {
    role();
    return exit_success;
  });
}

} // namespace roost::cli
