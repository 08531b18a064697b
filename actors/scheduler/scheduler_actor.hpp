#pragma once

#include "actors/channel/dashboard_process.hpp"
#include "actors/journal/disk.hpp"
#include "actors/journal/recoverable.hpp"
#include "actors/scheduler/core.hpp"

#include <functional>

namespace roost {

struct scheduler_settings {
  scheduler::settings policy{};
  std::chrono::nanoseconds liveness = std::chrono::seconds{30};
  dashboard_settings dashboard{};
  /// Adopts the sockets of its peers, or listens for them.
  std::function<void(hub&)> open{};
  /// The scheduler ends when one of these can be read.
  std::vector<int> end_on{};
  std::vector<pool::request> pools{};
  std::string token{}; ///< Tells its pools' batch jobs from other clusters'.
  /// The cluster file as one line, asked after `open`.
  std::function<std::string()> cluster_line{};
  journal::disk* journal = nullptr;
  std::string output_directory{}; ///< For what detached commands print.
};

class scheduler_role : public journal::recoverable {
public:
  [[nodiscard]] virtual scheduler::core& state() = 0;
};

/// The role alone, for a caller that runs it on its own hub, as the simulation does.
/// The settings must outlive it.
std::unique_ptr<scheduler_role> make_scheduler(const scheduler_settings& settings);

/// Runs a scheduler on this thread. That of a single host ends with its client. Throws
/// roost::error at its end if it could not cancel all its jobs, or write its journal.
void run_scheduler(peer_id self, const scheduler_settings& settings);

} // namespace roost
