#pragma once

#include "actors/nanny/core/worker_slot.hpp"

namespace roost::nanny {

/// How a worker ended.
struct death {
  std::optional<int> exit_code{};
  std::optional<int> signal{};
  std::string stderr_tail{};
  bool kernel_was_short = false; ///< The OOM killer struck while it lived.
  error not_started{};           ///< Why there never was a process.
};

/// Whether the signal is one that somebody sends, and not one that a fault raises.
bool came_from_outside(const death& end);
/// For the task that was running in a worker that the nanny did not kill.
verdict verdict_on(const death& end);
/// For a worker that died before it was of any use.
error start_failure(const death& end);
/// For a task whose worker was measured above its budget.
verdict verdict_on_breach(std::uint64_t budget_bytes, std::uint64_t peak_bytes,
                          std::uint64_t left_bytes);

} // namespace roost::nanny
