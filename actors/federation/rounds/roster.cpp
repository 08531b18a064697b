#include "actors/federation/rounds/roster.hpp"

#include "actors/federation/privacy/primitives.hpp"
#include "actors/federation/strategies/sampling.hpp"

#include <algorithm>

namespace roost::fl {

namespace {

/// The lists are kept sorted.
void include(std::vector<std::string>& list, const std::string& node) {
  if (const auto place = std::ranges::lower_bound(list, node);
      place == list.end() || *place != node)
    list.insert(place, node);
}

void note_presence(wire::fl_open_round& record, const std::string& node) {
  include(record.members, node);
  std::erase(record.away, node);
}

std::vector<std::string> present_among(const wire::fl_open_round& record,
                                       std::vector<std::string> nodes) {
  std::erase_if(nodes, [&](const auto& node) {
    return !is_member(record, node) || std::ranges::binary_search(record.away, node);
  });
  return nodes;
}

} // namespace

void note_attendance(wire::fl_open_round& record, const std::vector<node_result>& asked) {
  for (const auto& each : asked)
    if (each.absence.empty() || (each.failure && !each.failure.is<access_denied>()))
      note_presence(record, each.node);
    else
      include(record.away, each.node);
}

void note_connections(wire::fl_open_round& record, const node_set& connected) {
  for (const auto& node : connected)
    note_presence(record, node);
}

bool is_member(const wire::fl_open_round& record, const std::string& node) {
  return std::ranges::binary_search(record.members, node);
}

void draw_secret_sample(wire::fl_open_round& record, const std::vector<std::string>& invited,
                        double fraction) {
  record.sample = present_among(record, invited);
  if (record.sample.empty())
    return; // The round then waits for a quorum, and earns nothing.
  record.sampling_rate = fraction;
  record.expected_size = fraction * static_cast<double>(record.sample.size());
  std::erase_if(record.sample, [&](const auto&) { return random_fraction() >= fraction; });
}

void choose_roster(phase_plan& plan, const wire::fl_open_round& record,
                   const std::vector<std::string>& candidates, double fraction,
                   std::uint64_t seed) {
  const auto present = present_among(record, candidates);
  plan.roster = sample(present, fraction, plan.quorum, seed);
  if (fraction == 1 || plan.roster.size() < plan.quorum)
    for (const auto& node : candidates)
      if (!std::ranges::binary_search(present, node)) {
        include(plan.roster, node);
        plan.absent.insert(node);
      }
  // The invitations may have changed since these were sampled.
  for (const auto& [node, outcome] : plan.stored)
    if (outcome.task.evaluate == plan.work.task.evaluate)
      include(plan.roster, node);
}

} // namespace roost::fl
