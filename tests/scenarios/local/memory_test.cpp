// What counts against a budget, and how tasks share a host's memory.

#include "tests/scenarios/local/tasks.hpp"

#include <gmock/gmock.h>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;

/// The nanny measures a worker several times within this.
constexpr auto long_enough_to_be_measured = 300ms;

std::uint64_t leaked_here = 0;

/// Leaks, and returns its budget. Past the budget it waits for the nanny, however late that is.
std::uint64_t leaks(std::uint64_t bytes, const std::string& run_file) {
  note_run(run_file);
  leak(bytes);
  leaked_here += bytes;
  if (leaked_here > this_task().budget_bytes)
    stall();
  return this_task().budget_bytes;
}
ROOST_TASK(leaks);

void holds_until(std::uint64_t bytes, const std::string& run_file, const std::string& gate) {
  note_run(run_file);
  [[maybe_unused]] const std::string held(bytes, 'x');
  pass_gate(gate);
}
ROOST_TASK(holds_until);

void has_a_child_allocate(std::uint64_t bytes) {
  if (::fork() == 0)
    leak(bytes);
  stall();
}
ROOST_TASK(has_a_child_allocate);

void leaves_a_child_holding(std::uint64_t bytes, const std::string& child_file) {
  if (::fork() == 0) {
    leak(bytes);
    note_run(child_file);
    stall();
  }
  await_run(child_file);
}
ROOST_TASK(leaves_a_child_holding);

void shares_with_children(std::uint64_t bytes, int children) {
  leak(bytes);
  while (children-- > 0)
    if (::fork() == 0) {
      std::this_thread::sleep_for(long_enough_to_be_measured);
      ::_exit(0);
    }
  while (::wait(nullptr) > 0) {
  }
}
ROOST_TASK(shares_with_children);

bool reserves_address_space(std::uint64_t bytes) {
  const void* range = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  std::this_thread::sleep_for(long_enough_to_be_measured);
  return range != MAP_FAILED;
}
ROOST_TASK(reserves_address_space);

std::uint64_t reads_every_page(std::span<const std::uint8_t> input) {
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < input.size(); at += 4_KiB)
    sum += input[at];
  std::this_thread::sleep_for(long_enough_to_be_measured);
  return sum;
}
ROOST_TASK(reads_every_page);

void takes_a_copy(const std::vector<std::uint8_t>& /*input*/) {
  stall();
}
ROOST_TASK(takes_a_copy);

std::size_t asks_for_a_petabyte(const std::string& run_file) {
  note_run(run_file);
#ifdef __SANITIZE_ADDRESS__
  throw std::bad_alloc{}; // ASan's `new` would end the process instead.
#else
  return std::vector<char>(1024_TiB).size();
#endif
}
ROOST_TASK(asks_for_a_petabyte);

long waits_for_a_child_that_needs(std::uint64_t bytes) {
  return client::current().options({.memory = bytes}).submit(square, 3).get();
}
ROOST_TASK(waits_for_a_child_that_needs);

TEST(Budget, CountsWhatAChildProcessAllocates) {
  const auto client = client::local({.workers = 1, .memory = 64_MiB});
  const auto breach =
      error_of<memory_budget_exceeded>(client.submit(has_a_child_allocate, 128_MiB));
  EXPECT_EQ(breach.budget_bytes, 64_MiB);
  EXPECT_GT(breach.peak_bytes, 64_MiB);
}

TEST(Budget, CountsPagesSharedAfterAForkOnce) {
  const auto client = client::local({.workers = 1, .memory = 128_MiB});
  EXPECT_EQ(client.submit(shares_with_children, 64_MiB, 4).error(patience), error{});
}

TEST(Budget, DoesNotCountUntouchedAddressSpace) {
  const auto client = client::local({.workers = 1, .memory = 64_MiB});
  EXPECT_TRUE(value_of(client.submit(reserves_address_space, 1_GiB)));
}

TEST(Budget, CountsACopiedInputButNotAMappedOne) {
  const auto client = client::local({.workers = 1, .memory = 48_MiB});
  const auto input = client.put(std::vector<std::uint8_t>(128_MiB, 1));
  EXPECT_EQ(value_of(client.submit(reads_every_page, input)), 128_MiB / 4_KiB);
  error_of<memory_budget_exceeded>(client.submit(takes_a_copy, input));
}

TEST(Budget, ATaskIsNotBlamedForAnEarlierTasksLeak) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1, .memory = 128_MiB});
  value_of(client.submit(leaks, 80_MiB, folder / "leaker"));
  EXPECT_EQ(value_of(client.submit(leaks, 80_MiB, folder / "innocent")), 128_MiB);
  EXPECT_EQ(runs(folder / "leaker"), 1U);
  EXPECT_EQ(runs(folder / "innocent"), 2U);
}

TEST(Budget, ATaskIsNotBlamedForAProcessThatAnEarlierTaskLeft) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1, .memory = 128_MiB});
  value_of(client.submit(leaves_a_child_holding, 80_MiB, folder / "child"));
  EXPECT_EQ(client.submit(shares_with_children, 80_MiB, 1).error(patience), error{});
}

TEST(Budget, AnEarlierLeakBuysAGreedyTaskOneMoreRunOnly) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1, .memory = 128_MiB});
  value_of(client.submit(leaks, 80_MiB, folder / "leaker"));
  error_of<memory_budget_exceeded>(client.submit(meet, fate::eats_memory, folder / "greedy"));
  EXPECT_EQ(runs(folder / "greedy"), 2U);
}

TEST(Budget, ATasksOwnReplacesTheDefault) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1, .memory = 64_MiB});
  const auto task = client.options({.memory = 256_MiB}).submit(leaks, 100_MiB, folder / "runs");
  EXPECT_EQ(value_of(task), 256_MiB);
  EXPECT_EQ(runs(folder / "runs"), 1U);
}

TEST(Budget, DoublesUpToMemoryMax) {
  const scratch_folder folder;
  const auto client =
      client::local({.workers = 1}).options({.memory = 32_MiB, .memory_max = 1_GiB});
  EXPECT_EQ(value_of(client.submit(leaks, 80_MiB, folder / "runs")), 128_MiB);
  EXPECT_EQ(runs(folder / "runs"), 3U);
}

TEST(Budget, StopsGrowingAtMemoryMax) {
  const scratch_folder folder;
  const auto client =
      client::local({.workers = 1, .memory = 32_MiB}).options({.memory_max = 96_MiB});
  const auto task = client.submit(meet, fate::eats_memory, folder / "runs");
  EXPECT_EQ(error_of<memory_budget_exceeded>(task).budget_bytes, 96_MiB);
  EXPECT_EQ(runs(folder / "runs"), 3U);
}

TEST(Budget, AnAllocationThatTheSystemRefusesIsTheSameErrorAndSaysSo) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1, .memory = 64_MiB});
  const auto breach =
      error_of<memory_budget_exceeded>(client.submit(asks_for_a_petabyte, folder / "runs"));
  EXPECT_TRUE(breach.allocation_refused);
  EXPECT_EQ(breach.budget_bytes, 64_MiB);
  EXPECT_THAT(breach.message(), HasSubstr("std::bad_alloc"));
  EXPECT_EQ(runs(folder / "runs"), 1U);
}

TEST(HostMemory, TasksThatDoNotFitTogetherDoNotRunTogether) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 2, .host_memory = 1_GiB});
  const auto large = client.options({.memory = 600_MiB});
  const auto first = large.submit(gated, 1, folder / "first", folder / "gate");
  const auto second = large.submit(gated, 2, folder / "second", folder / "gate");
  await_run(folder / "first");

  // A later, smaller task gets the free slot that the second did not.
  EXPECT_EQ(value_of(client.options({.memory = 100_MiB}).submit(square, 3)), 9);
  EXPECT_EQ(runs(folder / "second"), 0U);
  EXPECT_THAT(client.explain(second).reason,
              AllOf(HasSubstr("600 MiB"), HasSubstr(to_string(first.id()))));

  open_gate(folder / "gate");
  EXPECT_EQ(value_of(first) + value_of(second), 3);
}

TEST(HostMemory, TasksThatFitTogetherRunTogether) {
  const scratch_folder folder;
  const auto client =
      client::local({.workers = 2, .host_memory = 1_GiB}).options({.memory = 400_MiB});
  const auto tasks = client.map(gated, std::vector{1, 2}, folder / "runs", folder / "gate");
  await_run(folder / "runs", 2);
  open_gate(folder / "gate");
  EXPECT_THAT(client.gather(tasks, patience), ElementsAre(1, 2));
}

TEST(HostMemory, ATaskThatCanNeverFitFailsWithoutWaitingItsTurn) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1, .host_memory = 1_GiB});
  const auto ahead = client.submit(meet, fate::stalls, folder / "ahead");
  const auto refusal = error_of<unschedulable>(
      client.options({.memory = 2_GiB}).submit(counted_square, 3, folder / "runs"));
  EXPECT_THAT(refusal.needs, HasSubstr("2 GiB"));
  EXPECT_THAT(refusal.offered, HasSubstr("1 GiB"));
  EXPECT_FALSE(ahead.done());
  EXPECT_EQ(runs(folder / "runs"), 0U);
}

TEST(HostMemory, AChildThatNeedsWhatItsParentHoldsIsUnschedulableAndNamesTheHolder) {
  const auto client =
      client::local({.workers = 2, .host_memory = 1_GiB}).options({.memory = 700_MiB});
  const auto parent = client.submit(waits_for_a_child_that_needs, 600_MiB);
  const auto refusal = as<unschedulable>(error_of<dependency_failed>(parent).cause);
  EXPECT_THAT(refusal.needs, HasSubstr("600 MiB"));
  EXPECT_THAT(refusal.holders,
              ElementsAre(AllOf(HasSubstr(to_string(parent.id())), HasSubstr("700 MiB"))));
  EXPECT_EQ(value_of(client.submit(waits_for_a_child_that_needs, 200_MiB)), 9);
}

TEST(HostMemory, WhenItRunsShortTheNewestTaskIsStoppedAndRerunFree) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 2, .memory = 160_MiB, .host_memory = 200_MiB});
  const auto older = client.submit(holds_until, 120_MiB, folder / "older", folder / "gate");
  await_run(folder / "older");
  const auto newer = client.submit(holds_until, 120_MiB, folder / "newer", folder / "gate");
  const auto stopped = await_run(folder / "newer");
  ASSERT_TRUE(eventually([&] { return !is_running(stopped); }));

  open_gate(folder / "gate");
  EXPECT_EQ(older.error(patience), error{});
  EXPECT_EQ(newer.error(patience), error{});
  EXPECT_EQ(runs(folder / "older"), 1U);
  EXPECT_EQ(runs(folder / "newer"), 2U);
}

} // namespace
} // namespace roost::scenario
