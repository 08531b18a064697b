#pragma once

#include <roost/client.hpp>

namespace roost {

/// The link to the cluster's dashboard, with its token. If there is none yet, the scheduler starts
/// one at `address` (`HOST:PORT`), by default on any port of its own loopback. Throws roost::error.
std::string dashboard_link(const client& cluster, const std::string& address = {});

struct function_memory {
  std::string function{};
  std::uint64_t runs = 0;
  std::uint64_t kills = 0;        ///< Runs that exceeded their budget.
  std::uint64_t peak_bytes = 0;   ///< Of any run.
  std::uint64_t budget_bytes = 0; ///< Of the latest run.
  /// A budget that would have sufficed for all runs. It is 0 if a task has failed for memory under
  /// a budget of `too_little_bytes`, and no run has since been seen to use more.
  std::uint64_t enough_bytes = 0;
  std::uint64_t too_little_bytes = 0;
};

/// Each function that has run since the scheduler started, the highest peak first.
std::vector<function_memory> memory_report(const client& cluster);

} // namespace roost
