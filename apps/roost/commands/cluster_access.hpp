#pragma once

#include "apps/roost/commands/subcommand.hpp"

#include <roost/client.hpp>

#include <functional>

namespace roost::cli {

/// `--cluster` and `--connect-timeout`; for some subcommands also `--dashboard`.
struct cluster_access {
  std::string file{};
  seconds patience{5};
  std::string dashboard{};
};

void add_cluster(subcommand& to, std::string& file, const char* help = "The cluster file");
void add_access(subcommand& to, cluster_access& into, const char* help = "The cluster file");
/// Throws usage_error if no file was given.
void require_cluster(const std::string& file);

/// Throws roost::error, or usage_error if no file was given.
client connect(const cluster_access& access);

/// Joins the cluster that was named, or else starts one: with `may_spread` on all nodes of the
/// batch job that this process runs in, and otherwise on this host.
client start_or_join(const cluster_access& access, const local_options& host, bool may_spread);

/// The exit status for a cluster that could not be started or reached.
int status_for(const error& failure);

/// Prints a roost::error that `action` throws, and returns the exit status.
int reporting_failure(const std::function<int()>& action);

/// Like `reporting_failure`, for a server such as a nanny, which runs until it is told to end.
int serve(const std::function<void()>& role);

} // namespace roost::cli
