// A whole cluster: channels, the scheduler with its journal and pool, nannies with their stores,
// supervisors and clients.

#include "actors/base/log.hpp"
#include "tests/simulation/seeds.hpp"
#include "tests/simulation/simulated_cluster.hpp"

namespace roost::simulation {
namespace {

using namespace std::chrono_literals;

struct scenario {
  std::uint32_t hosts = 1;
  bool is_pooled = false;
  std::size_t actor_calls = 0;
  std::size_t gangs = 0;
  task_odds odds{};

  // How often each fault strikes.
  int worker_deaths = 0;
  int host_losses = 0;
  int drains = 0;
  int partitions = 0;
  int scheduler_deaths = 0;
  int failed_writes = 0;
  int client_deaths = 0;
  int resets = 0;
  int stalls = 0;
  int pauses = 0;
  int failed_commands = 0;
};

constexpr scenario restarts{.hosts = 2,
                            .actor_calls = 60,
                            .gangs = 4,
                            .scheduler_deaths = 4,
                            .failed_writes = 1,
                            .resets = 5};
constexpr scenario everything{.hosts = 3,
                              .actor_calls = 60,
                              .gangs = 4,
                              .worker_deaths = 10,
                              .host_losses = 1,
                              .drains = 1,
                              .partitions = 1,
                              .scheduler_deaths = 3,
                              .failed_writes = 1,
                              .client_deaths = 1,
                              .resets = 10,
                              .stalls = 4,
                              .pauses = 4};

constexpr scenario pooled(scenario plan) {
  plan.is_pooled = true;
  plan.failed_commands = 2;
  return plan;
}

/// Leaves out some kinds of work and fault, and makes others frequent. That reaches states which
/// an even mix hardly ever does ("Swarm Testing", Groce et al., 2012).
scenario any_mix(std::uint64_t seed) {
  timeline dice{~seed};
  const auto none_or_up_to = [&](std::uint64_t most) {
    return dice.one_in(2) ? 0 : static_cast<int>(1 + dice.below(most));
  };
  const auto usual_or_often = [&](std::uint64_t usual) {
    return dice.one_in(2) ? usual : 1 + dice.below(3);
  };
  const int loses_hosts = dice.one_in(3) ? 1 : 0; // If none is lost, every run is counted.
  const task_odds usual;
  const scenario plan{.hosts = 2 + static_cast<std::uint32_t>(dice.below(3)),
                      .actor_calls = static_cast<std::size_t>(none_or_up_to(100)),
                      .gangs = static_cast<std::size_t>(none_or_up_to(8)),
                      .odds = {.is_long = 3 * usual_or_often(usual.is_long),
                               .has_outputs = usual_or_often(usual.has_outputs),
                               .is_cancelled = usual_or_often(usual.is_cancelled),
                               .is_shuffle = 3 * usual_or_often(usual.is_shuffle)},
                      .worker_deaths = none_or_up_to(30),
                      .host_losses = loses_hosts * none_or_up_to(2),
                      .drains = loses_hosts * none_or_up_to(2),
                      .partitions = loses_hosts * none_or_up_to(2),
                      .scheduler_deaths = none_or_up_to(10),
                      .failed_writes = none_or_up_to(2),
                      .client_deaths = none_or_up_to(1),
                      .resets = none_or_up_to(30),
                      .stalls = none_or_up_to(8),
                      .pauses = none_or_up_to(8)};
  return dice.one_in(4) ? pooled(plan) : plan;
}

std::uint64_t run(std::uint64_t seed, const scenario& plan) {
  log::set_default_level(log::level::off);
  simulated_cluster cluster{
      seed, {plan.hosts, plan.scheduler_deaths + plan.failed_writes > 0, plan.is_pooled}};
  auto& time = cluster.time;
  const auto strike = [&](int count, nanoseconds within, void (simulated_cluster::*fault)()) {
    for (int i = 0; i < count; ++i)
      time.after(10ms + time.up_to(within * (plan.is_pooled ? 2 : 1)),
                 [&cluster, fault] { (cluster.*fault)(); });
  };
  strike(plan.worker_deaths, 500ms, &simulated_cluster::kill_some_worker);
  strike(plan.host_losses, 500ms, &simulated_cluster::lose_some_host);
  strike(plan.drains, 500ms, &simulated_cluster::drain_some_host);
  strike(plan.partitions, 500ms, &simulated_cluster::cut_off_some_host);
  strike(plan.scheduler_deaths, 900ms, &simulated_cluster::kill_scheduler);
  strike(plan.failed_writes, 900ms, &simulated_cluster::fail_a_write);
  strike(plan.client_deaths, 500ms, &simulated_cluster::kill_a_client);
  strike(plan.resets, 900ms, &simulated_cluster::reset_some_channel);
  strike(plan.stalls, 900ms, &simulated_cluster::stall_some_channel);
  strike(plan.pauses, 900ms, &simulated_cluster::pause_some_process);
  strike(plan.failed_commands, 500ms, &simulated_cluster::fail_a_batch_command);
  if (plan.actor_calls > 0)
    cluster.actors.start(plan.actor_calls);
  cluster.gangs.start(plan.gangs);
  cluster.generators.start(3);
  cluster.work.start(120, plan.odds);
  cluster.doomed_work.start(plan.client_deaths > 0 ? 40 : 0);
  cluster.run_to_the_end();
  return cluster.fingerprint();
}

void run_seeds(std::uint64_t count, const scenario& plan) {
  simulate(count, [=](std::uint64_t seed) { return run(seed, plan); });
}

TEST(Simulation, EachTaskRunsOnceWithoutFaults) {
  run_seeds(50, {});
}

TEST(Simulation, NoTaskPaysForAWorkersDeath) {
  run_seeds(100, {.hosts = 2, .worker_deaths = 30});
}

TEST(Simulation, LostHostsCostNoResult) {
  run_seeds(100, {.hosts = 3, .worker_deaths = 5, .host_losses = 3});
}

TEST(Simulation, ActorsComeBackAndNoCallRunsTwice) {
  run_seeds(100,
            {.hosts = 3, .actor_calls = 200, .worker_deaths = 20, .host_losses = 1, .drains = 1});
}

TEST(Simulation, GangsNeverStartInPart) {
  run_seeds(100, {.hosts = 3, .gangs = 10, .worker_deaths = 10, .host_losses = 1, .drains = 1});
}

TEST(Simulation, ABadNetworkRerunsNothing) {
  run_seeds(100,
            {.hosts = 3, .actor_calls = 60, .gangs = 4, .resets = 40, .stalls = 10, .pauses = 10});
}

TEST(Simulation, AHostThatIsCutOffSpoilsNothing) {
  run_seeds(100, {.hosts = 3, .actor_calls = 60, .gangs = 4, .partitions = 3});
}

TEST(Simulation, ADeadClientLeavesNothingAndHarmsNobody) {
  run_seeds(50, {.hosts = 2, .client_deaths = 1});
}

TEST(Simulation, APoolGrowsForTheWorkAndLosesNoObjectAsItShrinks) {
  run_seeds(100, pooled({.hosts = 3, .gangs = 4}));
}

TEST(Simulation, TheSchedulersDeathRerunsNothing) {
  run_seeds(100, restarts);
}

TEST(Simulation, TasksThatAreCancelledAroundARestartRunOnce) {
  run_seeds(100, {.hosts = 3,
                  .odds = {.is_long = 10, .has_outputs = 2, .is_cancelled = 1},
                  .scheduler_deaths = 8});
}

TEST(Simulation, AnyMixOfWorkAndFaults) {
  simulate(100, [](std::uint64_t seed) { return run(seed, any_mix(seed)); });
}

TEST(Simulation, AllFaultsAtOnce) {
  run_seeds(100, everything);
}

TEST(Simulation, AllFaultsAtOnceOnAPool) {
  run_seeds(100, pooled(everything));
}

TEST(SlowSimulation, WorkersDie) {
  run_seeds(1000, {.hosts = 2, .worker_deaths = 30});
}

TEST(SlowSimulation, HostsAreLost) {
  run_seeds(1000, {.hosts = 3, .worker_deaths = 10, .host_losses = 5});
}

TEST(SlowSimulation, ActorsComeBack) {
  run_seeds(1000,
            {.hosts = 3, .actor_calls = 200, .worker_deaths = 30, .host_losses = 2, .drains = 2});
}

TEST(SlowSimulation, AllFaultsAtOnce) {
  run_seeds(1000, everything);
}

TEST(SlowSimulation, AllFaultsAtOnceOnAPool) {
  run_seeds(1000, pooled(everything));
}

} // namespace
} // namespace roost::simulation
