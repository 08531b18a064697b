// What a task must not suffer from those before it and beside it.

#include "tests/scenarios/local/tasks.hpp"

#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <unistd.h>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;

long squares_in_a_child(long n) {
  return client::current().submit(square, n).get();
}
ROOST_TASK(squares_in_a_child);

/// Returns a process that grows once the gate is open.
int leaves_a_glutton(const std::string& gate) {
  const pid_t child = ::fork();
  if (child == 0) {
    pass_gate(gate);
    leak(200_MiB);
    stall();
  }
  return child;
}
ROOST_TASK(leaves_a_glutton);

int worker_process() {
  return ::getpid();
}
ROOST_TASK(worker_process);

/// One thread waits for a task that finishes, and then this one is left waiting for one that
/// cannot.
std::string waits_from_two_threads(const std::string& run_file, const std::string& gate) {
  const auto cluster = client::current();
  const auto easy = cluster.submit(gated, 1, run_file, gate);
  [[maybe_unused]] const auto other = std::async(std::launch::async, [&] { return easy.get(); });
  await_run(run_file);
  const auto starved = cluster.options({.memory = 700_MiB}).submit(square, 2);
  open_gate(gate);
  return std::string{starved.error().kind()};
}
ROOST_TASK(waits_from_two_threads);

TEST(Neighbours, ChildrenGoBeforeFurtherParentsOfAHighPriority) {
  const auto cluster = client::local({.workers = 2});
  const std::vector<long> threes(300, 3);
  EXPECT_THAT(
      cluster.gather(cluster.options({.priority = 1}).map(squares_in_a_child, threes), patience),
      Each(9));
}

TEST(Neighbours, ATaskIsNotBlamedForAnEarlierTasksProcess) {
  const scratch_folder folder;
  const auto cluster = client::local({.workers = 1, .memory = 100_MiB});
  value_of(cluster.submit(leaves_a_glutton, folder / "grow"));
  const auto innocent = cluster.submit(gated, 7, folder / "runs", folder / "finish");
  await_run(folder / "runs");
  open_gate(folder / "grow");
  await_run(folder / "runs", 2);
  open_gate(folder / "finish");
  EXPECT_EQ(value_of(innocent), 7);
}

TEST(Neighbours, AnIdleWorkerIsHeldToItsBudgetToo) {
  const scratch_folder folder;
  const auto cluster = client::local({.workers = 1, .memory = 100_MiB});
  const auto glutton = value_of(cluster.submit(leaves_a_glutton, folder / "grow"));
  open_gate(folder / "grow");
  EXPECT_TRUE(eventually([&] { return !is_running(glutton); }, 20s));
  EXPECT_EQ(value_of(cluster.submit(square, 3)), 9);
}

TEST(Neighbours, AWorkerThatIsFrozenBetweenTasksIsReplaced) {
  const auto cluster = client::local({.workers = 1});
  const auto frozen = value_of(cluster.submit(worker_process));
  ASSERT_EQ(::kill(frozen, SIGSTOP), 0);
  const auto next = cluster.submit(worker_process);
  EXPECT_NE(value_of(next), frozen);
  EXPECT_EQ(next.usage().attempts, 1);
}

TEST(Neighbours, ADeadlockIsFoundWhileOtherWorkRuns) {
  const scratch_folder folder;
  const auto cluster = client::local({.workers = 3, .host_memory = 1_GiB});
  const auto bystander = cluster.submit(gated, 1, folder / "bystander", folder / "end");
  const auto parent = cluster.options({.memory = 700_MiB})
                          .submit(waits_from_two_threads, folder / "runs", folder / "gate");
  EXPECT_EQ(value_of(parent), "unschedulable");
  open_gate(folder / "end");
  EXPECT_EQ(value_of(bystander), 1);
}

TEST(Neighbours, AnOutputHandlerMayHoldTheLastCopyOfItsClient) {
  const scratch_folder folder;
  pid_t scheduler = 0;
  {
    const auto cluster = client::local({.workers = 1});
    scheduler = await_descendant("roost-scheduler");
    cluster.run(
        {{"sh", "-c", R"(until [ -e "$0" ]; do sleep 0.01; done; echo done)", folder / "gate"}},
        [cluster](const task_output&) {});
  }
  open_gate(folder / "gate");
  EXPECT_TRUE(
      eventually([&] { return !std::filesystem::exists("/proc/" + std::to_string(scheduler)); }));
}

} // namespace
} // namespace roost::scenario
