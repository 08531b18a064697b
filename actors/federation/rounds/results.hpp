#pragma once

#include <roost/fl/run.hpp>

// What is made of a phase's answers before a strategy sees them.

namespace roost::fl {

std::vector<node_result> counted_in(const std::vector<node_result>& nodes);
/// The error for a phase in which too few of these were counted.
error too_few(const std::vector<node_result>& nodes, std::size_t quorum);
/// By the user's function or rules, or else as weighted means.
metric_map combine_metrics(const std::vector<node_result>& counted, const link_options& options);
/// The longest that a counted node took in the last rounds.
seconds slowest_answer(const std::vector<round_result>& history);

/// Removes the updates that lie absurdly far from the model, and marks their nodes as failed.
/// Returns those nodes.
std::vector<std::string> reject_outliers(const tensors& model, double factor,
                                         std::vector<update>& updates,
                                         std::vector<node_result>& nodes);
/// Moves an update that was trained from `base` onto the model, and damps it by its staleness as
/// FedBuff does (Nguyen et al. 2022).
tensors rebased(const tensors& model, const tensors& base, const tensors& trained,
                std::uint32_t staleness);

} // namespace roost::fl
