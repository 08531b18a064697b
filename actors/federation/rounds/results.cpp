#include "actors/federation/rounds/results.hpp"

#include "actors/federation/checks.hpp"
#include "actors/federation/differences.hpp"
#include "actors/federation/errors.hpp"

#include <cmath>

#include <fnmatch.h>

namespace roost::fl {

namespace {

constexpr std::size_t rounds_timed = 10;

std::string rule_for(const std::string& metric, const text_map& rules) {
  if (const auto exact = rules.find(metric); exact != rules.end())
    return exact->second;
  for (const auto& [pattern, rule] : rules)
    if (::fnmatch(pattern.c_str(), metric.c_str(), 0) == 0)
      return rule;
  return "mean";
}

} // namespace

std::vector<node_result> counted_in(const std::vector<node_result>& nodes) {
  auto counted = nodes;
  std::erase_if(counted, [](const auto& each) { return !each.absence.empty(); });
  return counted;
}

error too_few(const std::vector<node_result>& nodes, std::size_t quorum) {
  quorum_not_met failure;
  for (const auto& each : nodes)
    if (!each.absence.empty())
      failure.missing.push_back({each.node, each.absence});
  for (auto asked = nodes.size(); asked < quorum; ++asked)
    failure.missing.push_back({"another node", "too few are invited"});
  return failure;
}

metric_map combine_metrics(const std::vector<node_result>& counted, const link_options& options) {
  if (options.aggregate_metrics && !counted.empty())
    return users_code("aggregate_metrics", [&] { return options.aggregate_metrics(counted); });
  metric_map totals;
  metric_map weights;
  for (const auto& each : counted)
    for (const auto& [name, value] : each.metrics) {
      const auto rule = rule_for(name, options.metric_rules);
      if (rule == "sum") {
        totals[name] += value;
      } else if (rule != "mean") {
        auto& extreme = totals.try_emplace(name, value).first->second;
        if (std::isnan(value) || (rule == "min" ? value < extreme : value > extreme))
          extreme = value;
      } else if (each.num_examples > 0) {
        totals[name] += value * static_cast<double>(each.num_examples);
        weights[name] += static_cast<double>(each.num_examples);
      }
    }
  for (const auto& [name, weight] : weights)
    totals[name] /= weight;
  return totals;
}

seconds slowest_answer(const std::vector<round_result>& history) {
  seconds slowest{0};
  for (const auto& round : std::span{history}.last(std::min(history.size(), rounds_timed)))
    for (const auto* phase : {&round.training, &round.evaluation})
      for (const auto& each : phase->nodes)
        slowest = std::max(slowest, each.duration);
  return slowest;
}

std::vector<std::string> reject_outliers(const tensors& model, double factor,
                                         std::vector<update>& updates,
                                         std::vector<node_result>& nodes) {
  std::vector<std::string> rejected;
  if (factor == 0 || updates.size() < 2)
    return rejected;
  std::vector<std::pair<double, std::string>> distances;
  distances.reserve(updates.size());
  for (const auto& each : updates)
    distances.emplace_back(distance(model, each.model), each.node);
  std::ranges::sort(distances);
  const auto median = distances[(distances.size() - 1) / 2].first;
  for (const auto& [length, node] : distances) {
    if (length <= factor * std::max(median, 1.0) || length <= factor * norm(model))
      continue;
    const auto why = rejection(
        node, fmt::format("it lies {:.3g} from the model, and the median update {:.3g}; if that is "
                          "right, raise outlier_factor",
                          length, median));
    *std::ranges::find(nodes, node, &node_result::node) = {
        .node = node, .absence = fmt::format("{}: {}", why.kind(), why.message()), .failure = why};
    updates.erase(std::ranges::find(updates, node, &update::node));
    rejected.push_back(node);
  }
  return rejected;
}

tensors rebased(const tensors& model, const tensors& base, const tensors& trained,
                std::uint32_t staleness) {
  return moved(model, [&](const block_place& at, std::span<double> step) {
    if (is_real(at.values.type()))
      add_difference(base, trained, 1 / std::sqrt(1.0 + staleness), at, step);
  });
}

} // namespace roost::fl
