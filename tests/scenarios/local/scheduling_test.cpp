// What runs when and where, and tasks that submit tasks.

#include "tests/scenarios/local/tasks.hpp"

#include <gmock/gmock.h>

#include <numeric>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;

void sign(const std::string& name, const std::string& file) {
  append_line(file, name);
}
ROOST_TASK(sign);

long long_if_negative(long n, const std::string& gate) {
  if (n < 0)
    pass_gate(gate);
  return n;
}
ROOST_TASK(long_if_negative);

std::string thread_counts() {
  return variable("OMP_NUM_THREADS").value_or("unset") + ' ' +
         variable("MKL_NUM_THREADS").value_or("unset") + ' ' +
         variable("OPENBLAS_NUM_THREADS").value_or("unset");
}
ROOST_TASK(thread_counts);

std::string describes_itself() {
  const auto self = this_task();
  return to_string(self.id) + " on " + self.worker + ", attempt " + std::to_string(self.attempt) +
         ", " + format_size(self.budget_bytes);
}
ROOST_TASK(describes_itself);

long descend(long depth, const std::string& run_file) {
  note_run(run_file);
  return depth == 0 ? 0 : 1 + client::current().submit(descend, depth - 1, run_file).get();
}
ROOST_TASK(descend);

long fibonacci(long n) {
  if (n < 2)
    return n;
  const auto client = client::current();
  const auto parts = client.gather(client.map(fibonacci, std::vector{n - 1, n - 2}));
  return parts[0] + parts[1];
}
ROOST_TASK(fibonacci);

long sums_as_completed(long count) {
  std::vector<long> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 1);
  long sum = 0;
  for (const auto& each : as_completed(client::current().map(square, numbers)))
    sum += each.get();
  return sum;
}
ROOST_TASK(sums_as_completed);

long lets_a_childs_error_through(const std::string& run_file) {
  return client::current().submit(meet, fate::throws, run_file).get();
}
ROOST_TASK(lets_a_childs_error_through);

std::string handles_a_childs_error(const std::string& run_file) {
  return std::string{client::current().submit(meet, fate::segfaults, run_file).error().kind()};
}
ROOST_TASK(handles_a_childs_error);

/// Leaves one child running and one queued behind it.
long abandons_children(fate end, const std::string& folder) {
  const auto client = client::current();
  const auto running = client.submit(meet, fate::stalls, folder + "/running");
  const auto queued = client.submit(counted_square, running, folder + "/queued");
  await_run(folder + "/running");
  return meet(end, folder + "/parent");
}
ROOST_TASK(abandons_children);

TEST(Priorities, HigherStartsFirstAndEqualOnesInOrder) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1});
  const auto ahead = client.submit(gated, 0, folder / "ahead", folder / "gate");
  await_run(folder / "ahead");
  std::vector<future<void>> tasks;
  for (const auto& [name, priority] : std::vector<std::pair<std::string, int>>{
           {"low", -1}, {"plain 1", 0}, {"high", 5}, {"plain 2", 0}, {"highest", 9}})
    tasks.push_back(client.options({.priority = priority}).submit(sign, name, folder / "order"));
  // The answer also shows that the scheduler has them all.
  EXPECT_THAT(client.explain(tasks.back()).reason, HasSubstr(to_string(ahead.id())));

  open_gate(folder / "gate");
  client.gather(tasks, patience);
  EXPECT_THAT(lines_of(folder / "order"),
              ElementsAre("highest", "high", "plain 1", "plain 2", "low"));
}

TEST(Scheduling, ShortTasksDoNotWaitBehindALongOneWhileAWorkerIsIdle) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 2});
  // The scheduler learns that this function is short, and so queues it on the workers in batches.
  std::vector<long> numbers(2000, 1);
  client.gather(client.map(long_if_negative, numbers, folder / "gate"), patience);

  numbers[1900] = -1;
  auto tasks = client.map(long_if_negative, numbers, folder / "gate");
  const auto long_one = tasks[1900];
  tasks.erase(tasks.begin() + 1900);
  EXPECT_THAT(client.gather(tasks, patience), Each(1));
  EXPECT_FALSE(long_one.done());
  open_gate(folder / "gate");
  EXPECT_EQ(value_of(long_one), -1);
}

TEST(Scheduling, ATaskRunsThoughNobodyHoldsItsFuture) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1});
  client.submit(counted_square, client.submit(square, 2), folder / "runs");
  EXPECT_TRUE(eventually([&] { return runs(folder / "runs") == 1; }));
}

TEST(Scheduling, ATaskRunsOnTheSlotThatItNamesAndKnowsWhoItIs) {
  const auto client = client::local({.workers = 2, .memory = 64_MiB});
  const auto task = client.options({.workers = {"local/1"}}).submit(describes_itself);
  EXPECT_EQ(value_of(task), to_string(task.id()) + " on local/1, attempt 1, 64 MiB");
}

TEST(Scheduling, ANamedResourceIsHeldByOneTaskAtATime) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 2, .resources = {{"licence", 1}}});
  const auto tasks = client.options({.resources = {{"licence", 1}}})
                         .map(gated, std::vector{1, 2}, folder / "runs", folder / "gate");
  await_run(folder / "runs");
  EXPECT_EQ(value_of(client.submit(square, 3)), 9);
  EXPECT_EQ(runs(folder / "runs"), 1U);
  open_gate(folder / "gate");
  EXPECT_THAT(client.gather(tasks, patience), ElementsAre(1, 2));
}

TEST(Cpus, AreSlotsThatNoOtherTaskGets) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 2});
  const auto wide = client.options({.cpus = 2}).submit(gated, 1, folder / "wide", folder / "gate");
  await_run(folder / "wide");
  const auto narrow = client.submit(square, 3);
  EXPECT_THAT(client.explain(narrow).reason,
              AllOf(HasSubstr("busy"), HasSubstr(to_string(wide.id()))));
  open_gate(folder / "gate");
  EXPECT_EQ(value_of(narrow), 9);
}

TEST(Cpus, MoreThanTheHostHasAreUnschedulable) {
  const auto client = client::local({.workers = 2});
  const auto refusal = error_of<unschedulable>(client.options({.cpus = 3}).submit(square, 3));
  EXPECT_THAT(refusal.needs, HasSubstr("3"));
  EXPECT_THAT(refusal.offered, HasSubstr("2"));
}

class ThreadCounts : public Test {
  scoped_variable omp_{"OMP_NUM_THREADS", std::nullopt};
  scoped_variable mkl_{"MKL_NUM_THREADS", std::nullopt};
  scoped_variable openblas_{"OPENBLAS_NUM_THREADS", std::nullopt};
};

TEST_F(ThreadCounts, EqualTheTasksCpus) {
  const auto client = client::local({.workers = 3});
  EXPECT_EQ(value_of(client.submit(thread_counts)), "1 1 1");
  EXPECT_EQ(value_of(client.options({.cpus = 3}).submit(thread_counts)), "3 3 3");
  EXPECT_EQ(value_of(client.submit(thread_counts)), "1 1 1");
}

TEST_F(ThreadCounts, StayAsTheUserSetThem) {
  const scoped_variable users{"MKL_NUM_THREADS", "7"};
  const auto client = client::local({.workers = 2});
  EXPECT_EQ(value_of(client.options({.cpus = 2}).submit(thread_counts)), "2 7 2");
}

TEST(Nesting, RecursionEightDeepFinishesOnOneWorker) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1});
  EXPECT_EQ(value_of(client.submit(descend, 8, folder / "runs")), 8);
  EXPECT_EQ(runs(folder / "runs"), 9U);
}

TEST(Nesting, ATreeOfTasksFinishes) {
  const auto client = client::local({.workers = 2});
  EXPECT_EQ(value_of(client.submit(fibonacci, 9)), 34);
}

TEST(Nesting, AsCompletedLendsTheOnlySlot) {
  const auto client = client::local({.workers = 1});
  EXPECT_EQ(value_of(client.submit(sums_as_completed, 20)), 2870);
}

TEST(Nesting, AChildsErrorIsTheCauseOfItsParents) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1});
  const auto parent = client.submit(lets_a_childs_error_through, folder / "runs");
  const auto cause = as<task_failed>(error_of<dependency_failed>(parent).cause);
  EXPECT_EQ(cause.text, "the rate is negative");
  EXPECT_EQ(cause.function, "meet");
}

TEST(Nesting, AParentOutlivesItsChildsCrash) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1});
  EXPECT_EQ(value_of(client.submit(handles_a_childs_error, folder / "runs")), "worker_crashed");
}

TEST(Nesting, TheChildrenOfAFailedParentAreCancelled) {
  const auto client = client::local({.workers = 2});
  for (const auto end : {fate::throws, fate::segfaults, fate::stalls}) {
    const scratch_folder folder;
    const auto parent = client.submit(abandons_children, end, folder.path());
    await_run(folder / "parent");
    if (end == fate::stalls)
      parent.cancel();
    SCOPED_TRACE(parent.error(patience).message());
    const auto child = await_run(folder / "running");
    EXPECT_TRUE(eventually([&] { return !is_running(child); }));
    EXPECT_EQ(value_of(client.options({.cpus = 2}).submit(square, 3)), 9);
    EXPECT_EQ(runs(folder / "running"), 1U);
    EXPECT_EQ(runs(folder / "queued"), 0U);
  }
}

} // namespace
} // namespace roost::scenario
