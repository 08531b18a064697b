// A link and its nodes, any of which may die, over channels that reset and disks that spoil writes.

#include "tests/simulation/seeds.hpp"
#include "tests/simulation/simulated_federation.hpp"

namespace roost::simulation {
namespace {

using namespace std::chrono_literals;

std::uint64_t federate(std::uint64_t seed) {
  timeline time{seed};
  const std::vector<std::string> names{"a", "b", "c"};
  simulated_link link{time, names};
  link.start();
  std::map<std::string, simulated_node> nodes;
  const auto strike = [&](std::uint64_t most, const std::function<void()>& fault) {
    time.strike(time.below(most + 1), 500ms, fault);
  };
  strike(6, [&] { link.start(); });
  // Three damaged copies of one file would be cause to fail.
  strike(2, [&] { link.spoils_next_write = true; });
  for (const auto& name : names) {
    auto& node = nodes.try_emplace(name, time, name, link).first->second;
    node.start();
    strike(4, [&] { node.start(); });
    strike(15, [&] { node.reset(); });
    strike(5, [&] { node.stall(time.up_to(100ms)); });
    strike(2, [&] { node.spoils_next_write = true; });
    strike(1, [&] { node.fails_next_write = true; });
    strike(1, [&] { node.fails_next_job = true; });
  }
  time.run_for(1min);

  require(link.history.size() == 2 * simulated_link::rounds, "a round never closed");
  for (std::uint32_t phase = 0; phase < link.history.size(); ++phase)
    for (const auto& each : link.history[phase])
      require(each.absence.empty() || nodes.at(each.node).excuses.contains(phase / 2 + 1),
              "an update was lost: " + each.absence);
  for (const auto& [name, node] : nodes)
    require(node.has_left && !node.holds_update(), "a node has not heard of the end");
  return time.fingerprint();
}

TEST(FederationSimulation, LosesNoUpdateAndTrainsNoRoundTwice) {
  simulate(500, federate);
}

} // namespace
} // namespace roost::simulation
