#pragma once

#include <roost/pool.hpp>

#include <sys/types.h>

namespace roost {

/// Runs a scheduler and its pools on the calling thread, which must be the only one, until it is
/// told to end or its owner, if it has one, ends. Throws roost::error.
void serve_pools(const cluster_config& config, std::optional<pid_t> owner,
                 const std::function<void()>& listening = {});

/// Starts a scheduler and its pools in a process that outlives this one. Returns the path of its
/// log.
std::string start_detached(const cluster_config& config);

/// What `init` runs in a process started by `start_detached` or by a `pooled_cluster`.
void serve_as_pools_scheduler();

} // namespace roost
