// A link and its nodes, any of which may die, over channels that reset and disks that spoil writes.

#include "actors/base/log.hpp"
#include "tests/simulation/seeds.hpp"
#include "tests/simulation/simulated_federation.hpp"

namespace roost::simulation {
namespace {

using namespace std::chrono_literals;

/// Runs to the end, and requires that the model has each update once, but for those with an excuse.
void finish_federation(simulated_federation& world) {
  world.run_until([&] { return world.has_finished(); },
                  "the link or a node has not come to its end");
  const auto history = fl::status(world.link.folder()).history;
  require(history.size() == simulated_link::rounds + 1 && history.back().complete,
          "a round never closed");
  auto expected = world.initial_model;
  for (const auto& round : history) {
    for (const auto* phase : {&round.training, &round.evaluation})
      for (const auto& each : phase->nodes)
        require(each.absence.empty() || world.nodes.at(each.node).excuses.contains(round.round),
                "an update was lost: " + each.absence);
    const auto& asked = round.training.nodes;
    const auto counted = std::ranges::count(asked, std::string{}, &fl::node_result::absence);
    for (std::size_t i = 0; i < asked.size(); ++i)
      if (asked[i].absence.empty())
        expected["w"].edit<float>()[i] += simulated_node::step / static_cast<float>(counted);
  }
  require(fl::load(world.link.folder() / "model.safetensors") == expected,
          "a round has closed without an update that it counts");
  for (auto& [name, node] : world.nodes) {
    node.process().end();
    require(!node.holds_update(), "a node has kept its update after the end");
  }
}

std::uint64_t federate(std::uint64_t seed, bool is_secure) {
  simulated_federation world{seed, is_secure ? 50U : 100U};
  world.is_secure = is_secure;
  auto& time = world.time;
  const auto strike = [&](std::uint64_t most, const std::function<void()>& fault) {
    time.strike(time.below(most + 1), 500ms, fault);
  };
  const auto trouble = [&](auto& host, std::uint64_t deaths_max) {
    strike(deaths_max, [&] { host.start(); });
    // Three damaged copies of one file would be cause to fail.
    strike(2, [&] { host.spoils_next_write = true; });
    strike(5, [&] { host.process().reset_some_channel(); });
    strike(5, [&] { host.process().stall_some_channel(time.up_to(100ms)); });
    strike(2, [&] {
      host.process().stall_disk();
      time.after(time.up_to(100ms), [&life = host.process()] { life.resume_disk(); });
    });
  };
  for (const auto* name : {"a", "b", "c"})
    world.add_node(name);
  if (is_secure) // So that one may drop out.
    world.add_node("d");
  world.link.start();
  trouble(world.link, 6);
  for (auto& entry : world.nodes) {
    auto& node = entry.second;
    node.start();
    trouble(node, 4);
    strike(10, [&] { node.process().cut_off(time.up_to(10ms)); });
    strike(1, [&] { node.fails_next_write = true; });
    strike(1, [&] { node.fails_next_task = true; });
  }
  finish_federation(world);
  return time.fingerprint();
}

TEST(FederationSimulation, LosesNoUpdateAndTrainsNoRoundTwice) {
  log::set_default_level(log::level::error); // Each failed task would be a warning.
  simulate(100, [](std::uint64_t seed) { return federate(seed, false); });
  log::set_default_level(log::level::warn);
}

TEST(FederationSimulation, SecureRoundsSumExactlyTheUpdatesThatTheyCount) {
  log::set_default_level(log::level::error);
  simulate(50, [](std::uint64_t seed) { return federate(seed, true); });
  log::set_default_level(log::level::warn);
}

TEST(FederationSimulation, ALinkWhoseDiskStallsServesItsNodesAndTakesOnlyAWindowOfEach) {
  simulated_federation world{1, 2000};
  auto& early = world.add_node("a");
  auto& late = world.add_node("b");
  world.late_nodes = 1;
  world.link.start();
  early.start();
  world.run_until([&] { return early.process().payload_bytes > 0; }, "no round has opened");
  world.link.process().stall_disk();
  late.start();
  world.time.run_for(1min);
  EXPECT_EQ(late.trained(), 1);
  EXPECT_GT(world.link.process().payload_bytes, 0);
  EXPECT_LE(world.link.process().payload_bytes, 2 * tiny_transfers.window_bytes_max);
  world.link.process().resume_disk();
  finish_federation(world);
}

TEST(FederationSimulation, ANodeWhoseDiskStallsTakesOnlyAWindowOfTheModel) {
  simulated_federation world{1, 2000};
  auto& node = world.add_node("a");
  world.link.start();
  node.start();
  node.process().stall_disk();
  world.time.run_for(1min);
  EXPECT_GT(node.process().payload_bytes, 0);
  EXPECT_LE(node.process().payload_bytes, tiny_transfers.window_bytes_max);
  node.process().resume_disk();
  finish_federation(world);
}

} // namespace
} // namespace roost::simulation
