#pragma once

#include "messages/wire/tasks.hpp"

#include <chrono>

namespace roost::nanny {

struct settings {
  std::uint32_t slots = 1;
  std::uint64_t host_memory = 0;
  std::uint64_t default_budget = 0; ///< 0 divides the host's memory equally among the slots.
  std::string name{};
  wire::environment warm_environment{}; ///< For workers started before any work arrives.
};

/// For Python, a program is the archive of a `roost.Environment`.
inline bool must_be_built(const wire::environment& x) {
  return !x.program.empty() && !x.python.version.empty();
}

/// Workers that wait for other tasks lend their slots, so a host may have this many more workers.
inline constexpr std::size_t extra_workers_max = 256;
inline constexpr std::size_t actors_max = 2048;
/// A worker with queued tasks does not wake the nanny for each outcome, so the nanny reads the ring
/// buffer of its board at least this often.
inline constexpr std::chrono::nanoseconds ring_interval = std::chrono::milliseconds{10};
/// How long a worker gets to end in order: to join its threads and run its exit handlers.
inline constexpr std::chrono::seconds exit_grace{10};

} // namespace roost::nanny
