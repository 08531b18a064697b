#pragma once

#include "actors/federation/node/task.hpp"
#include "actors/federation/storage/transfer_limits.hpp"

#include <roost/error.hpp>
#include <roost/fl/privacy.hpp>
#include <roost/seconds.hpp>

namespace roost {
class role;
} // namespace roost

namespace roost::fl {

struct node_settings {
  std::string invitation{};
  std::string directory{};
  settings parameters{};
  std::vector<std::uint64_t> examples{};
  seconds patience{0}; ///< The time limit of each search for the link; 0 for none.
  task_runner run{};
  bool share_errors = false; ///< Whether the link gets errors in full, with their texts.
  requirements require{};
  std::string key{};
  std::string proxy{};
};

/// The role that `serve_node` runs, for any hub. It opens the node's folder here, and sets
/// `failure` before it quits.
std::unique_ptr<role> make_node_role(const node_settings& options, std::string name, int stop,
                                     const transfer_limits& limits, error& failure);

/// Runs a node on this thread until the link's run is complete. Throws roost::error: `cancelled`
/// once the descriptor `stop` is readable.
void serve_node(const node_settings& options, int stop, const std::function<void()>& started);

} // namespace roost::fl
