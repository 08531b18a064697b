#pragma once

#include "actors/channel/dashboard_process.hpp"
#include "actors/scheduler/core.hpp"

#include <functional>

namespace roost {

struct scheduler_settings {
  scheduling::settings policy{};
  std::chrono::nanoseconds liveness = std::chrono::seconds{30};
  dashboard_settings dashboard{};
  /// Adopts the sockets of its peers, or listens for them.
  std::function<void(hub&)> open{};
  /// The scheduler ends when one of these can be read.
  std::vector<int> end_on{};
  std::vector<pooling::request> pools{};
  std::string token{}; ///< Sets its jobs apart from other clusters'.
  /// The cluster file as one line, asked after `open`.
  std::function<std::string()> cluster_line{};
};

/// Runs a scheduler on this thread. That of a single host ends with its client. Throws
/// roost::error at its end if it could not cancel all its jobs.
void run_scheduler(peer_id self, const scheduler_settings& settings);

} // namespace roost
