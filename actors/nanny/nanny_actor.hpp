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
};

/// Runs a nanny on this thread until its scheduler is gone or a signal ends it, and leaves no worker
/// behind. No other thread may have started yet. Returns the reason.
error run_nanny(const nanny_settings& settings);

} // namespace roost
