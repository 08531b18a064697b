// What is left when a task, a client or a part of the cluster ends, and what a program shows.

#include "tests/scenarios/local/tasks.hpp"
#include "tests/scenarios/support/child_program.hpp"

#include <gmock/gmock.h>

#include <csignal>

#include <unistd.h>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;

std::size_t survivors_among(const std::string& family_file) {
  return still_running({await_run(family_file, 1), await_run(family_file, 2)}).size();
}
ROOST_TASK(survivors_among);

/// A task with a stubborn family on the only slot, and next in line one that looks for them.
class Family : public Test {
protected:
  void start(fate end, const task_options& options = {}) {
    doomed =
        client.options(options).submit(meet_with_family, end, folder / "runs", folder / "family");
    survivors = client.submit(survivors_among, folder / "family");
  }

  scratch_folder folder;
  roost::client client = client::local({.workers = 1, .memory = 64_MiB});
  future<long> doomed;
  future<std::size_t> survivors;
};

TEST_F(Family, IsGoneBeforeTheSlotIsReusedAfterACrash) {
  start(fate::segfaults);
  error_of<worker_crashed>(doomed);
  EXPECT_EQ(value_of(survivors), 0U);
}

TEST_F(Family, IsGoneBeforeTheSlotIsReusedAfterACancellation) {
  start(fate::stalls);
  await_run(folder / "runs");
  ASSERT_EQ(survivors_among(folder / "family"), 2U);
  doomed.cancel();
  error_of<cancelled>(doomed);
  EXPECT_EQ(value_of(survivors), 0U);
}

TEST_F(Family, IsGoneBeforeTheSlotIsReusedAfterATimeLimit) {
  start(fate::stalls, {.time_limit = 1s});
  error_of<time_limit_exceeded>(doomed);
  EXPECT_EQ(value_of(survivors), 0U);
}

TEST_F(Family, IsGoneBeforeTheSlotIsReusedAfterABreach) {
  start(fate::eats_memory);
  error_of<memory_budget_exceeded>(doomed);
  EXPECT_EQ(value_of(survivors), 0U);
}

/// A cluster with a running task that has a stubborn family, a queued task and a finished one.
class BusyCluster : public Test {
protected:
  void SetUp() override {
    await_run(folder / "runs");
    ASSERT_TRUE(finished.wait(patience));
    processes = descendants_of(::getpid());
    ASSERT_EQ(processes.size(), 5U);
  }

  scratch_folder folder;
  roost::client client = client::local({.workers = 1});
  future<long> finished = client.submit(square, 3);
  future<long> running =
      client.submit(meet_with_family, fate::stalls, folder / "runs", folder / "family");
  future<long> queued = client.submit(counted_square, 4, folder / "queued");
  std::vector<pid_t> processes;
};

TEST_F(BusyCluster, ClosingCancelsItsWorkAndWaitsUntilEveryProcessIsGone) {
  client.close();
  EXPECT_THAT(still_running(processes), IsEmpty());
  error_of<cancelled>(running);
  error_of<cancelled>(queued);
  EXPECT_EQ(runs(folder / "queued"), 0U);
  EXPECT_EQ(value_of(finished), 9);
}

TEST_F(BusyCluster, AClosedClientRefusesNewWorkAndSaysWhy) {
  client.close();
  client.close();
  EXPECT_THAT(error_of<cancelled>(client.submit(square, 2)).message(), HasSubstr("closed"));
  EXPECT_THAT(error_of<cancelled>(client.run({{"true"}})).message(), HasSubstr("closed"));
}

TEST_F(BusyCluster, ClosingWakesAThreadThatWaits) {
  error seen;
  std::thread waiter{[&] { seen = running.error(patience); }};
  client.close();
  waiter.join();
  as<cancelled>(seen);
}

TEST_F(BusyCluster, AKilledSchedulerFailsAllWorkAndLeavesNoProcess) {
  ::kill(await_descendant("roost-scheduler"), SIGKILL);
  error_of<scheduler_lost>(running);
  error_of<scheduler_lost>(queued);
  error_of<scheduler_lost>(client.submit(square, 2));
  EXPECT_EQ(value_of(finished), 9);
  EXPECT_TRUE(eventually([&] { return still_running(processes).empty(); }));
}

TEST_F(BusyCluster, AKilledNannyFailsAllWorkAndLeavesNoProcess) {
  ::kill(await_descendant("roost-nanny"), SIGKILL);
  error_of<host_lost>(running);
  error_of<host_lost>(queued);
  error_of<host_lost>(client.submit(square, 2));
  EXPECT_EQ(value_of(finished), 9);
  client.close();
  EXPECT_TRUE(eventually([&] { return still_running(processes).empty(); }));
}

TEST(Client, ItsClusterEndsWithTheLastCopyThoughFuturesRemain) {
  const scratch_folder folder;
  std::optional original = client::local({.workers = 1});
  std::optional copy = original;
  original.reset();
  const auto task = copy->submit(meet, fate::stalls, folder / "runs");
  await_run(folder / "runs");
  const auto processes = descendants_of(::getpid());
  copy.reset();
  EXPECT_THAT(still_running(processes), IsEmpty());
  error_of<cancelled>(task);
}

TEST(Client, TwoClustersInOneProgramAreIndependent) {
  const auto first = client::local({.workers = 1});
  const auto second = client::local({.workers = 1});
  const auto foreign = first.submit(square, 3);
  error_of<invalid_request>(second.submit(square, foreign));
  first.close();
  EXPECT_EQ(value_of(second.submit(square, 4)), 16);
}

void expect_nothing_left_after(int signal) {
  const scratch_folder folder;
  const scratch_folder home;
  child_program program{{USER_PROGRAM, "keep-busy", folder.path()},
                        {.variables = {{"TMPDIR", home.path()}, {"XDG_RUNTIME_DIR", home.path()}},
                         .directory = home.path()}};
  await_run(folder / "runs");
  const auto processes = descendants_of(program.pid());
  ASSERT_EQ(processes.size(), 6U);
  // Shared memory that has no name ends with the last process that holds it.
  for (const auto each : processes)
    EXPECT_THAT(lines_of("/proc/" + std::to_string(each) + "/maps"),
                Each(Not(AnyOf(HasSubstr("/dev/shm/"), HasSubstr("/SYSV")))));

  program.signal(signal);
  EXPECT_EQ(program.await_exit().signal, signal);
  EXPECT_TRUE(eventually([&] { return still_running(processes).empty(); }));
  EXPECT_THAT(entries_of(home.path()), IsEmpty());
  EXPECT_THAT(entries_of("/dev/shm"), Each(Not(HasSubstr("roost"))));
}

TEST(Program, LeavesNothingBehindAfterCtrlC) {
  expect_nothing_left_after(SIGINT);
}

TEST(Program, LeavesNothingBehindAfterSigkill) {
  expect_nothing_left_after(SIGKILL);
}

TEST(Program, ThatForgotInitIsToldSoAndStartsNoCopyOfItself) {
  const scratch_folder folder;
  child_program program{{USER_PROGRAM, "forget-init", folder.path()}};
  EXPECT_EQ(program.await_exit().exit_code, 1);
  EXPECT_THAT(program.err(), HasSubstr("roost::init(argc, argv)"));
  EXPECT_EQ(runs(folder / "copies"), 1U);
}

TEST(Program, ShowsWhatItsTasksPrintAndNothingElse) {
  const scratch_folder folder;
  child_program program{{USER_PROGRAM, "print", folder.path()}, {.variables = {{"ROOST_LOG", ""}}}};
  EXPECT_EQ(program.await_exit().exit_code, 0);
  EXPECT_EQ(program.out(), "a line from the task\nand an unfinished one"
                           "a line from the command\n");
  EXPECT_EQ(program.err(), "a warning from the task\n");
}

TEST(Program, ThatEndsRightAfterItsTasksLosesNoneOfTheirLines) {
  const scratch_folder folder;
  child_program program{{USER_PROGRAM, "count", folder.path()}};
  EXPECT_EQ(program.await_exit().exit_code, 0);
  EXPECT_EQ(std::ranges::count(program.out(), '\n'), 500);
}

TEST(Program, LogsActorTaskAndAttemptWhenAsked) {
  const scratch_folder folder;
  child_program program{{USER_PROGRAM, "fail", folder.path()},
                        {.variables = {{"ROOST_LOG", "info"}}}};
  EXPECT_EQ(program.await_exit().exit_code, 0);
  for (const auto* attempt : {"1", "2"})
    EXPECT_THAT(program.err(), HasSubstr("nanny: task.failed task=" + program.out() +
                                         " attempt=" + attempt + " error=task_failed"));
}

} // namespace
} // namespace roost::scenario
