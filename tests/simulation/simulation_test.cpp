// ROOST_SEED=N runs one seed again.

#include "tests/simulation/simulated_cluster.hpp"

#include <gtest/gtest.h>

#include <cstdlib>

namespace roost::simulation {
namespace {

using namespace std::chrono_literals;

struct faults {
  int hosts = 1;
  int worker_deaths = 0;
  int host_losses = 0;
  int drains = 0;
  std::size_t actor_calls = 0;
};

std::uint64_t run(std::uint64_t seed, faults planned) {
  simulated_cluster cluster{seed};
  for (int i = 0; i < planned.hosts; ++i)
    cluster.time.after(cluster.time.up_to(10ms), [&] { cluster.add_host(); });
  for (int i = 0; i < planned.worker_deaths; ++i)
    cluster.time.after(10ms + cluster.time.up_to(500ms), [&] { cluster.kill_some_worker(); });
  for (int i = 0; i < planned.host_losses; ++i)
    cluster.time.after(10ms + cluster.time.up_to(500ms), [&] { cluster.lose_some_host(); });
  for (int i = 0; i < planned.drains; ++i)
    cluster.time.after(10ms + cluster.time.up_to(500ms), [&] { cluster.drain_some_host(); });
  if (planned.actor_calls > 0)
    cluster.actors.start(planned.actor_calls);
  cluster.work.start(120);
  cluster.run_to_the_end();
  return cluster.fingerprint();
}

void run_seeds(std::uint64_t count, faults planned) {
  const char* chosen = std::getenv("ROOST_SEED"); // NOLINT(concurrency-mt-unsafe)
  const std::uint64_t first = chosen != nullptr ? std::stoull(chosen) : 1;
  for (auto seed = first; seed < first + (chosen != nullptr ? 1 : count); ++seed)
    ASSERT_NO_THROW(run(seed, planned)) << "ROOST_SEED=" << seed;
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

TEST(Simulation, ASeedReplaysExactly) {
  const faults planned{.hosts = 3, .worker_deaths = 10, .host_losses = 2};
  EXPECT_EQ(run(7, planned), run(7, planned));
  EXPECT_NE(run(7, planned), run(8, planned));
}

TEST(SlowSimulation, ThousandsOfSeeds) {
  run_seeds(1000, {.hosts = 2, .worker_deaths = 30});
  run_seeds(1000, {.hosts = 3, .worker_deaths = 10, .host_losses = 5});
  run_seeds(1000,
            {.hosts = 3, .worker_deaths = 30, .host_losses = 2, .drains = 2, .actor_calls = 200});
}

} // namespace
} // namespace roost::simulation
