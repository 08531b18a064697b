#pragma once

#include "actors/channel/hub.hpp"

#include <functional>

namespace roost {

struct nanny_settings {
  wire::offer offer{};
  std::uint64_t default_budget = 0; ///< 0 for an equal share of the offer's memory.
  std::uint64_t store_memory = 0;
  std::string directory{};
  std::uint64_t site = 0;
  std::vector<std::string> arguments{}; ///< Those of the nanny's own program, for its workers.
  /// Opens the channel to the scheduler.
  std::function<channel_id(hub&)> connect{};
  /// It belongs to one client: it starts workers at once, and neither listens, drains nor rejoins.
  bool is_local = false;
  /// The cluster's key, asked once the scheduler has answered.
  std::function<std::string()> key{};
  /// Listens for other stores, given the channel to the scheduler, and returns the addresses.
  std::function<std::vector<std::string>(hub&, channel_id)> listen{};
  /// How long running tasks get to finish after SIGTERM.
  std::chrono::nanoseconds drain_grace{};
  /// Of the workers that a local nanny starts at once; empty for its own program.
  wire::environment warm_environment{};
  std::optional<time_point> drain_at{}; ///< Ahead of the end of its walltime.
  std::optional<int> end_on{};          ///< It ends when this descriptor can be read,
  bool outlives_input = false;          ///< or with this, only when a byte comes on it.
};

/// Runs a nanny on this thread, and leaves no worker behind. No other thread may have started yet.
/// It ends with `cancelled` when it is told to. When it has lost its scheduler, or was given up for
/// lost, it starts afresh, and ends only if `connect` gives up.
[[nodiscard]] error run_nanny(nanny_settings settings);

} // namespace roost
