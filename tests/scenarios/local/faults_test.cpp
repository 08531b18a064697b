// What a task, or its worker, does wrong: the errors, and what is run again.

#include "tests/scenarios/local/tasks.hpp"

#include <gmock/gmock.h>

#include <csignal>
#include <iostream>

#include <unistd.h>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;

long succeeds_on_run(std::size_t lucky, fate otherwise, const std::string& run_file) {
  if (runs(run_file) + 1 < lucky)
    return meet(otherwise, run_file);
  note_run(run_file);
  return this_task().attempt;
}
ROOST_TASK(succeeds_on_run);

long takes(double time_seconds) {
  std::this_thread::sleep_for(seconds{time_seconds});
  return 1;
}
ROOST_TASK(takes);

void throws_a_number() {
  throw 42;
}
ROOST_TASK(throws_a_number);

/// Stands for a static initialiser that fails in the role which BROKEN_ROLE names.
bool break_start_if_asked() noexcept {
  if (const auto role = variable("BROKEN_ROLE"); !role || role != variable("ROOST_ROLE"))
    return false;
  const seconds now = std::chrono::steady_clock::now().time_since_epoch();
  append_line(variable("START_FILE").value_or(""), std::to_string(now.count()));
  std::cerr << "no licence for libsolver\n";
  ::_exit(7);
}
[[maybe_unused]] const bool start_is_broken = break_start_if_asked();

TEST(Faults, EachGivesItsOwnErrorAfterOneRunAndHarmsNoOtherTask) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 2, .memory = 128_MiB});
  const auto earlier_small = client.submit(counted_square, 12, folder / "earlier");
  const auto earlier_large = client.submit(repeated, 'x', 4_MiB);
  ASSERT_TRUE(earlier_small.wait(patience) && earlier_large.wait(patience));

  std::vector<future<long>> good;
  const auto queue_good = [&](int count) {
    while (count-- > 0)
      good.push_back(
          client.submit(counted_square, good.size(), folder / std::to_string(good.size())));
  };
  const auto queue_bad = [&](fate end, const char* name, const task_options& options = {}) {
    queue_good(14);
    return client.options(options).submit(meet, end, folder / name);
  };
  const auto greedy = queue_bad(fate::eats_memory, "greedy");
  const auto thrower = queue_bad(fate::throws, "thrower");
  const auto crasher = queue_bad(fate::segfaults, "crasher");
  const auto quitter = queue_bad(fate::exits_with_3, "quitter");
  const auto slow = queue_bad(fate::stalls, "slow", {.time_limit = 1s});
  const auto unwanted = queue_bad(fate::stalls, "unwanted");
  queue_good(16);
  await_run(folder / "unwanted");
  unwanted.cancel();

  const auto breach = error_of<memory_budget_exceeded>(greedy);
  EXPECT_EQ(breach.budget_bytes, 128_MiB);
  EXPECT_GT(breach.peak_bytes, 128_MiB);
  EXPECT_FALSE(breach.allocation_refused);
  EXPECT_THAT(breach.message(), HasSubstr("128 MiB"));

  const auto thrown = error_of<task_failed>(thrower);
  EXPECT_EQ(thrown.exception_type, "std::domain_error");
  EXPECT_EQ(thrown.text, "the rate is negative");

  const auto crash = error_of<worker_crashed>(crasher);
  EXPECT_EQ(crash.signal, SIGSEGV);
  EXPECT_EQ(crash.exit_code, std::nullopt);

  const auto exit = error_of<worker_crashed>(quitter);
  EXPECT_EQ(exit.exit_code, 3);
  EXPECT_EQ(exit.signal, std::nullopt);
  EXPECT_THAT(exit.stderr_tail, HasSubstr("last words"));

  EXPECT_EQ(error_of<time_limit_exceeded>(slow).limit, 1s);
  error_of<cancelled>(unwanted);

  for (const auto& bad : {greedy, thrower, crasher, quitter, slow, unwanted}) {
    const auto failure = bad.error();
    SCOPED_TRACE(failure.message());
    EXPECT_EQ(failure.context().task, bad.id());
    EXPECT_EQ(failure.context().function, "meet");
    EXPECT_EQ(failure.context().attempts, 1U);
    EXPECT_THAT(failure.context().worker, StartsWith("local/"));
    EXPECT_THAT(failure.context().host, Not(IsEmpty()));
  }
  ASSERT_EQ(good.size(), 100U);
  for (long n = 0; n < 100; ++n)
    EXPECT_EQ(value_of(good[n]), n * n);
  EXPECT_EQ(value_of(earlier_small), 144);
  EXPECT_TRUE(value_of(earlier_large) == std::string(4_MiB, 'x'));

  client.close();
  EXPECT_EQ(entries_of(folder.path()).size(), 107U);
  for (const auto& name : entries_of(folder.path()))
    EXPECT_EQ(runs(folder / name), 1U) << name;
}

long square_unless_multiple_of_97(long n, const std::string& run_file) {
  append_line(run_file, std::to_string(n));
  if (n % 97 == 0)
    std::abort();
  return n * n;
}
ROOST_TASK(square_unless_multiple_of_97);

TEST(Faults, ACrashInsideABatchIsBlamedOnItsOwnTaskAlone) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 2});
  std::vector<long> numbers;
  std::vector<std::string> each_once;
  for (long n = 1; n <= 2000; ++n) {
    numbers.push_back(n);
    each_once.push_back(std::to_string(n));
  }
  const auto tasks = client.map(square_unless_multiple_of_97, numbers, folder / "runs");
  for (const long n : numbers)
    if (n % 97 == 0)
      EXPECT_EQ(error_of<worker_crashed>(tasks[n - 1]).signal, SIGABRT);
    else
      EXPECT_EQ(value_of(tasks[n - 1]), n * n);
  auto ran = lines_of(folder / "runs");
  std::ranges::sort(ran);
  std::ranges::sort(each_once);
  EXPECT_EQ(ran, each_once);
}

TEST(Faults, AnythingThrownIsNamedByItsType) {
  const auto client = client::local({.workers = 1});
  EXPECT_EQ(error_of<task_failed>(client.submit(throws_a_number)).exception_type, "int");
}

TEST(Retries, CoverWhatATaskDidItself) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 2}).options({.time_limit = 1s, .retries = 2});
  for (const auto end : {fate::throws, fate::segfaults, fate::exits_with_3, fate::stalls}) {
    const auto run_file = folder / std::to_string(static_cast<int>(end));
    const auto task = client.submit(succeeds_on_run, 2, end, run_file);
    EXPECT_EQ(value_of(task), 2);
    EXPECT_EQ(task.usage().attempts, 2U);
    EXPECT_EQ(runs(run_file), 2U);
  }
}

TEST(Retries, EndWithTheLastError) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1}).options({.retries = 2});
  EXPECT_EQ(error_of<task_failed>(client.submit(meet, fate::throws, folder / "runs")).attempts, 3U);
  EXPECT_EQ(runs(folder / "runs"), 3U);
}

TEST(Retries, DoNotCoverABreachOrACancellation) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1, .memory = 64_MiB}).options({.retries = 5});
  const auto greedy = client.submit(meet, fate::eats_memory, folder / "greedy");
  const auto unwanted = client.submit(meet, fate::stalls, folder / "unwanted");
  await_run(folder / "unwanted");
  unwanted.cancel();
  error_of<memory_budget_exceeded>(greedy);
  error_of<cancelled>(unwanted);
  EXPECT_EQ(value_of(client.submit(square, 3)), 9);
  EXPECT_EQ(runs(folder / "greedy"), 1U);
  EXPECT_EQ(runs(folder / "unwanted"), 1U);
}

TEST(TimeLimit, DoesNotCountTimeInTheQueue) {
  const auto client = client::local({.workers = 1});
  const auto ahead = client.submit(takes, 1.2);
  EXPECT_EQ(value_of(client.options({.time_limit = 1s}).submit(square, 3)), 9);
  EXPECT_TRUE(ahead.done());
  EXPECT_GE(ahead.usage().duration, 1.2s);
}

TEST(Cancel, AQueuedTaskNeverRunsAndTheRunningOneGoesOn) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1});
  const auto running = client.submit(gated, 1, folder / "running", folder / "gate");
  const auto queued = client.map(counted_square, std::vector{1, 2, 3}, folder / "queued");
  await_run(folder / "running");
  client.cancel(queued);
  for (const auto& each : queued)
    EXPECT_EQ(error_of<cancelled>(each).attempts, 0U);

  open_gate(folder / "gate");
  EXPECT_EQ(value_of(running), 1);
  EXPECT_EQ(value_of(client.submit(square, 3)), 9);
  EXPECT_EQ(runs(folder / "running"), 1U);
  EXPECT_EQ(runs(folder / "queued"), 0U);
}

TEST(Cancel, AFinishedTaskKeepsItsResult) {
  const auto client = client::local({.workers = 1});
  const auto task = client.submit(square, 3);
  ASSERT_TRUE(task.wait(patience));
  task.cancel();
  EXPECT_EQ(value_of(client.submit(square, task)), 81);
  EXPECT_EQ(value_of(task), 9);
}

TEST(Workers, OneKilledFromOutsideIsReplacedAndItsTaskRerun) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1});
  const auto task = client.submit(gated, 5, folder / "runs", folder / "gate");
  const auto first = await_run(folder / "runs");
  ::kill(first, SIGKILL);
  EXPECT_NE(await_run(folder / "runs", 2), first);
  open_gate(folder / "gate");
  EXPECT_EQ(value_of(task), 5);
  EXPECT_EQ(runs(folder / "runs"), 2U);
}

TEST(Workers, AfterThreeFreeRerunsTheKillIsReported) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1});
  const auto task = client.submit(meet, fate::stalls, folder / "runs");
  for (std::size_t run = 1; run <= 4; ++run)
    ::kill(await_run(folder / "runs", run), SIGKILL);
  const auto crash = error_of<worker_crashed>(task);
  EXPECT_EQ(crash.signal, SIGKILL);
  EXPECT_EQ(crash.attempts, 4U);
  EXPECT_EQ(value_of(client.submit(square, 3)), 9);
  EXPECT_EQ(runs(folder / "runs"), 4U);
}

TEST(Workers, OneKilledWhileIdleCostsTheNextTaskNothing) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1});
  value_of(client.submit(counted_square, 2, folder / "first"));
  const auto worker = await_run(folder / "first");
  ::kill(worker, SIGKILL);
  ASSERT_TRUE(eventually([&] { return !is_running(worker); }));
  const auto next = client.submit(counted_square, 3, folder / "next");
  EXPECT_EQ(value_of(next), 9);
  EXPECT_EQ(next.usage().attempts, 1U);
  EXPECT_EQ(runs(folder / "next"), 1U);
}

TEST(Workers, OneThatCannotStartIsReportedAfterAFewRestartsWithBackOff) {
  const scratch_folder folder;
  const scoped_variable broken{"BROKEN_ROLE", "worker"};
  const scoped_variable start_file{"START_FILE", folder / "starts"};
  const auto client = client::local({.workers = 1});

  const auto failure = error_of<environment_failed>(client.submit(square, 3));
  EXPECT_THAT(failure.stderr_tail, HasSubstr("no licence for libsolver"));
  EXPECT_THAT(failure.message(), HasSubstr("exit status 7"));
  client.close();

  const auto starts = lines_of(folder / "starts");
  ASSERT_EQ(starts.size(), 4U);
  seconds pause = 50ms;
  for (std::size_t i = 1; i < starts.size(); ++i, pause *= 2)
    EXPECT_GE(std::stod(starts[i]) - std::stod(starts[i - 1]), pause.count());
}

TEST(Workers, AClusterThatCannotStartIsReportedWithItsStderr) {
  for (const auto* role : {"nanny", "scheduler"}) {
    SCOPED_TRACE(role);
    const scratch_folder folder;
    const scoped_variable broken{"BROKEN_ROLE", role};
    const scoped_variable start_file{"START_FILE", folder / "starts"};
    const auto failure =
        thrown_by<environment_failed>([] { return client::local({.workers = 1}); });
    EXPECT_THAT(failure.stderr_tail, HasSubstr("no licence for libsolver"));
    EXPECT_THAT(descendants_of(::getpid()), IsEmpty());
  }
}

} // namespace
} // namespace roost::scenario
