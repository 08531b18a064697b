// The scheduler with its journal, nannies, supervisors and a caller of actors.

#include "actors/channel/log.hpp"
#include "tests/simulation/seeds.hpp"
#include "tests/simulation/simulated_cluster.hpp"

namespace roost::simulation {
namespace {

using namespace std::chrono_literals;

struct faults {
  int hosts = 1;
  int worker_deaths = 0;
  int host_losses = 0;
  int drains = 0;
  int scheduler_deaths = 0;
  int failed_writes = 0;
  std::size_t actor_calls = 0;
  std::size_t gangs = 0;
};

constexpr faults restarts{
    .hosts = 2, .scheduler_deaths = 4, .failed_writes = 1, .actor_calls = 60, .gangs = 4};
constexpr faults everything{.hosts = 3,
                            .worker_deaths = 10,
                            .host_losses = 1,
                            .drains = 1,
                            .scheduler_deaths = 3,
                            .failed_writes = 1,
                            .actor_calls = 60,
                            .gangs = 4};

std::uint64_t run(std::uint64_t seed, faults planned) {
  log::set_default_level(log::level::off);
  simulated_cluster cluster{seed, planned.scheduler_deaths + planned.failed_writes > 0};
  auto& time = cluster.time;
  for (int i = 0; i < planned.hosts; ++i)
    time.after(time.up_to(10ms), [&] { cluster.add_host(); });
  const auto strike = [&](int count, nanoseconds within, void (simulated_cluster::*fault)()) {
    for (int i = 0; i < count; ++i)
      time.after(10ms + time.up_to(within), [&cluster, fault] { (cluster.*fault)(); });
  };
  strike(planned.worker_deaths, 500ms, &simulated_cluster::kill_some_worker);
  strike(planned.host_losses, 500ms, &simulated_cluster::lose_some_host);
  strike(planned.drains, 500ms, &simulated_cluster::drain_some_host);
  strike(planned.scheduler_deaths, 900ms, &simulated_cluster::kill_scheduler);
  strike(planned.failed_writes, 900ms, &simulated_cluster::fail_a_write);
  if (planned.actor_calls > 0)
    cluster.actors.start(planned.actor_calls);
  cluster.gangs.start(planned.gangs);
  cluster.work.start(120);
  cluster.run_to_the_end();
  return cluster.fingerprint();
}

void run_seeds(std::uint64_t count, faults planned) {
  simulate(count, [=](std::uint64_t seed) { return run(seed, planned); });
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
            {.hosts = 3, .worker_deaths = 20, .host_losses = 1, .drains = 1, .actor_calls = 200});
}

TEST(Simulation, GangsNeverStartInPart) {
  run_seeds(100, {.hosts = 3, .worker_deaths = 10, .host_losses = 1, .drains = 1, .gangs = 10});
}

TEST(Simulation, TheSchedulersDeathRerunsNothing) {
  run_seeds(100, restarts);
}

TEST(Simulation, AllFaultsAtOnce) {
  run_seeds(100, everything);
}

TEST(Simulation, ATaskCancelledAsItEndsIsNotRerunAfterARestart) {
  EXPECT_NO_THROW(run(101'493, restarts));
}

TEST(Simulation, NewsOfAnActorDoesNotFollowTheEndOfItsHost) {
  EXPECT_NO_THROW(run(100'236, everything));
}

TEST(SlowSimulation, ThousandsOfSeeds) {
  run_seeds(1000, {.hosts = 2, .worker_deaths = 30});
  run_seeds(1000, {.hosts = 3, .worker_deaths = 10, .host_losses = 5});
  run_seeds(1000,
            {.hosts = 3, .worker_deaths = 30, .host_losses = 2, .drains = 2, .actor_calls = 200});
  run_seeds(1000, everything);
}

} // namespace
} // namespace roost::simulation
