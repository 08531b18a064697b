// The client's side: waiting, threads, commands and misuse.

#include "tests/scenarios/local/tasks.hpp"

#include <gmock/gmock.h>

#include <csignal>
#include <future>
#include <numeric>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;

long unregistered(long n) {
  return n + 1;
}

constexpr auto doubled = [](long n) { return 2 * n; };
ROOST_TASK(doubled);

/// Three running tasks, each of which returns its index when told to.
class Waiting : public Test {
protected:
  Waiting() {
    for (long index = 0; index < 3; ++index)
      tasks.push_back(client.submit(gated, index, folder / "runs", folder / std::to_string(index)));
    await_run(folder / "runs", 3);
  }

  void let_finish(long index) const { open_gate(folder / std::to_string(index)); }

  scratch_folder folder;
  roost::client client = client::local({.workers = 3});
  std::vector<future<long>> tasks;
};

TEST_F(Waiting, ForAllReturnsWhenAllAreDone) {
  for (const long index : {2, 0, 1})
    let_finish(index);
  const auto [done, pending] = wait(tasks);
  EXPECT_EQ(done, tasks);
  EXPECT_THAT(pending, IsEmpty());
}

TEST_F(Waiting, ForTheFirstLeavesTheOthersPending) {
  let_finish(1);
  const auto [done, pending] = wait(tasks, wait_until::first_done);
  EXPECT_THAT(done, ElementsAre(tasks[1]));
  EXPECT_THAT(pending, ElementsAre(tasks[0], tasks[2]));
}

TEST_F(Waiting, ForTheFirstErrorPassesOverSuccesses) {
  let_finish(0);
  ASSERT_TRUE(tasks[0].wait(patience));
  tasks.push_back(client.submit(meet, fate::throws, folder / "thrower"));
  const auto [done, pending] = wait(tasks, wait_until::first_error);
  EXPECT_THAT(done, ElementsAre(tasks[0], tasks[3]));
  EXPECT_THAT(pending, ElementsAre(tasks[1], tasks[2]));
}

TEST_F(Waiting, WithALimitReturnsWhatIsStillPending) {
  EXPECT_EQ(wait(tasks, 10ms).pending, tasks);
  EXPECT_FALSE(tasks[0].wait(0s));
}

TEST_F(Waiting, AsCompletedFollowsTheOrderOfFinishingAndTakesMore) {
  std::vector<long> seen;
  let_finish(2);
  as_completed finished{tasks, patience};
  for (const auto& each : finished) {
    seen.push_back(each.get());
    if (seen.back() == 2)
      finished.add(client.submit(square, 3));
    else if (seen.size() < 4)
      let_finish(seen.back() == 9 ? 0 : 1);
  }
  EXPECT_THAT(seen, ElementsAre(2, 9, 0, 1));
}

TEST_F(Waiting, ACompletionQueueHandsEachFutureBackOnce) {
  completion_queue<long> queue;
  for (const auto& each : tasks)
    queue.add(each);
  EXPECT_EQ(queue.next(10ms), std::nullopt);
  EXPECT_EQ(queue.size(), 3U);
  for (const long index : {1, 2, 0}) {
    let_finish(index);
    EXPECT_EQ(queue.next(patience), tasks[index]);
  }
  EXPECT_EQ(queue.next(), std::nullopt);
}

TEST_F(Waiting, ATimeoutSaysWhyAndTheWorkGoesOn) {
  const auto queued = client.submit(square, 3);
  const auto dependent = client.submit(square, tasks[2]);

  const auto on_running = as<wait_timed_out>(tasks[0].error(10ms));
  EXPECT_EQ(on_running.waited, 10ms);
  EXPECT_EQ(on_running.task, tasks[0].id());
  EXPECT_THAT(on_running.reason, HasSubstr("it has been on local/"));
  EXPECT_THAT(as<wait_timed_out>(queued.result(10ms).error()).reason,
              AllOf(HasSubstr("busy"), HasSubstr("gated")));
  EXPECT_THAT(thrown_by<wait_timed_out>([&] { return dependent.get(10ms); }).reason,
              AllOf(HasSubstr("inputs"), HasSubstr(to_string(tasks[2].id()))));

  let_finish(2);
  EXPECT_EQ(value_of(queued), 9);
  EXPECT_EQ(value_of(dependent), 4);
}

TEST_F(Waiting, GatherAndAsCompletedTimeOutWithAReason) {
  EXPECT_THAT(thrown_by<wait_timed_out>([&] { return client.gather(tasks, 10ms); }).reason,
              HasSubstr("local/"));
  EXPECT_THAT(thrown_by<wait_timed_out>([&] { return *as_completed(tasks, 10ms).begin(); }).reason,
              HasSubstr("local/"));
}

TEST(Gather, KeepsTheOrderOfManyTasks) {
  const auto client = client::local({.workers = 2});
  std::vector<long> numbers(20'000);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto results = client.gather(client.map(doubled, numbers), patience);
  std::ranges::transform(numbers, numbers.begin(), doubled);
  EXPECT_EQ(results, numbers);
}

TEST(Gather, ThrowsTheFirstErrorInOrder) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 2});
  const auto tasks = client.map(meet, std::vector{fate::segfaults, fate::throws}, folder / "runs");
  EXPECT_EQ(thrown_by<worker_crashed>([&] { return client.gather(tasks, patience); }).task,
            tasks[0].id());
}

TEST(Threads, ShareOneClientAndItsFutures) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 2});
  const auto shared = client.submit(repeated, 's', 1_MiB);
  const auto work = [&](long first) {
    for (long n = first; n < first + 100; ++n) {
      EXPECT_EQ(value_of(client.submit(counted_square, client.put(n), folder / "runs")), n * n);
      if (n % 10 == 0) {
        EXPECT_EQ(value_of(shared).size(), 1_MiB);
      }
    }
  };
  std::vector<std::future<void>> threads;
  for (long first = 0; first < 800; first += 100)
    threads.push_back(std::async(std::launch::async, work, first));
  for (auto& each : threads)
    each.get();
  EXPECT_EQ(runs(folder / "runs"), 800U);
}

class Commands : public Test {
protected:
  future<void> run(const command& what, const task_options& options = {}) {
    return client.options(options).run(
        what, [this](const task_output& piece) { (piece.is_stderr ? err : out) += piece.bytes; });
  }

  scratch_folder folder;
  std::string out;
  std::string err;
  roost::client client = client::local({.workers = 1});
};

TEST_F(Commands, GetTheirArgumentsWithoutAShell) {
  value_of(run({{"printf", "[%s]", "$HOME", "a b", "", "*"}}));
  EXPECT_EQ(out, "[$HOME][a b][][*]");
}

TEST_F(Commands, RunInTheirDirectoryWithEmptyInput) {
  value_of(run({.arguments = {"sh", "-c", "cat; touch here"}, .directory = folder.path()}));
  EXPECT_EQ(out, "");
  EXPECT_THAT(entries_of(folder.path()), ElementsAre("here"));
}

TEST_F(Commands, DeliverAllTheirOutputInOrderBeforeTheyAreDone) {
  value_of(run({{"seq", "1000000"}}));
  std::string expected;
  for (int n = 1; n <= 1'000'000; ++n)
    expected += std::to_string(n) + '\n';
  EXPECT_TRUE(out == expected) << out.size() << " of " << expected.size() << " bytes";
}

TEST_F(Commands, ReportTheirExitStatusAndKeepTheStreamsApart) {
  EXPECT_EQ(error_of<task_failed>(run({{"sh", "-c", "echo o; echo e >&2; exit 4"}})).exit_code, 4);
  EXPECT_EQ(out, "o\n");
  EXPECT_EQ(err, "e\n");
}

TEST_F(Commands, ThatDieOfASignalHaveCrashed) {
  const auto crash = error_of<worker_crashed>(run({{"sh", "-c", "echo e >&2; kill -SEGV $$"}}));
  EXPECT_EQ(crash.signal, SIGSEGV);
  EXPECT_EQ(crash.stderr_tail, "e\n");
}

TEST_F(Commands, ThatDoNotExistSaySo) {
  const auto failure = error_of<task_failed>(run({{"no-such-program"}}));
  EXPECT_THAT(failure.message(), HasSubstr("command not found: no-such-program"));
  EXPECT_EQ(failure.exit_code, 127);
  error_of<invalid_request>(run({}));
  const auto beside = error_of<task_failed>(run({.arguments = {"cpuinfo"}, .directory = "/proc"}));
  EXPECT_THAT(beside.message(), HasSubstr("write ./cpuinfo"));
  EXPECT_THAT(failure.message(), Not(HasSubstr("./")));
}

TEST_F(Commands, AreHeldToTheirLimits) {
  error_of<memory_budget_exceeded>(run({{"tail", "/dev/zero"}}, {.memory = 64_MiB}));
  error_of<time_limit_exceeded>(run({{"sleep", "120"}}, {.time_limit = 100ms}));
}

TEST_F(Commands, LeaveNothingRunning) {
  value_of(run({{"sh", "-c", "setsid sleep 120 & echo $!"}}));
  EXPECT_FALSE(is_running(std::stoi(out)));
}

TEST_F(Commands, FailWithWhatTheirHandlerThrows) {
  const auto task = client.run(
      {{"yes"}}, [](const task_output&) { throw error{storage_failed{{}, "the disk is full"}}; });
  EXPECT_EQ(error_of<storage_failed>(task).reason, "the disk is full");
  EXPECT_EQ(value_of(client.submit(square, 3)), 9);
}

TEST(Misuse, AnUnregisteredFunctionFailsAtOnceAndNamesTheMacro) {
  const auto client = client::local({.workers = 1});
  const auto task = client.submit(unregistered, 1);
  EXPECT_TRUE(task.done());
  EXPECT_THAT(error_of<invalid_request>(task).message(), HasSubstr("ROOST_TASK"));
  as<invalid_request>(error_of<dependency_failed>(client.submit(square, task)).cause);
}

TEST(Misuse, ASenselessOptionIsNamed) {
  const auto client = client::local({.workers = 1});
  const auto refusal = [&](const task_options& options) {
    return error_of<invalid_request>(client.options(options).submit(square, 3)).reason;
  };
  EXPECT_THAT(refusal({.cpus = -1}), HasSubstr("cpus is -1"));
  EXPECT_THAT(refusal({.retries = -1}), HasSubstr("retries is -1"));
  EXPECT_THAT(refusal({.time_limit = -1s}), HasSubstr("time_limit is -1"));
  EXPECT_THAT(refusal({.time_limit = 0s}), HasSubstr("for no limit, leave it out"));
  EXPECT_THAT(refusal({.time_limit = seconds{1e30}}), HasSubstr("at most 100 years"));
  EXPECT_THAT(refusal({.memory = 2_MiB, .memory_max = 1_MiB}), HasSubstr("memory_max is 1 MiB"));
  EXPECT_THAT(thrown_by<invalid_request>([] { return client::local({.workers = -1}); }).reason,
              HasSubstr("workers is -1"));
}

TEST(Misuse, AnEmptyFutureAndCallsMeantForTasksAreRefused) {
  const auto client = client::local({.workers = 1});
  thrown_by<invalid_request>([] { return future<long>{}.get(); });
  error_of<invalid_request>(client.submit(square, future<long>{}));
  thrown_by<invalid_request>(client::current);
  thrown_by<invalid_request>(this_task);
}

} // namespace
} // namespace roost::scenario
