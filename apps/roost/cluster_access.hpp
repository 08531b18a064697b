#pragma once

#include <roost/client.hpp>

#include <functional>

namespace roost::cli {

/// `--cluster` and `--connect-timeout`.
struct cluster_access {
  std::string file{};
  seconds patience{5};
};

/// Throws roost::error.
client connect(const cluster_access& access);

/// The exit status for a cluster that could not be started or reached.
int status_for(const error& failure);

/// Prints a roost::error that `action` throws, and returns the exit status.
int reporting_failure(const std::function<int()>& action);

} // namespace roost::cli
