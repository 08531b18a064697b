// The pool and the scheduler's side of it, on a virtual clock.

#include "actors/scheduler/core.hpp"

#include <gmock/gmock.h>

namespace roost::pool {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr peer_id user = 1000;

/// A scheduler with one pool, and a batch system that does as the test says.
class PoolDecisions : public testing::Test {
protected:
  void pass(nanoseconds time) {
    for (const auto end = now + time; now < end; now += 100ms) {
      core.settle(now);
      core.validate();
      while (it.settle(now) == now) {
      }
      serve(std::exchange(it.out, {}));
      for (auto& [to, message] : std::exchange(core.out.messages, {}))
        if (const auto* done = std::get_if<wire::finished>(&message))
          failure = done->outcome.error;
        else if (const auto* work = std::get_if<wire::assign>(&message))
          assigned.emplace_back(to, *work);
    }
  }

  void serve(const orders& todo) {
    for (const auto& job : todo.submissions) {
      submitted.push_back(job.name);
      const batch_job_id id{std::to_string(submitted.size())};
      if (answer == receipt::verdict::accepted)
        queue.push_back({job.name, id, batch_job_state::queued, "PENDING"});
      it.submitted(job.name, {answer, id, "its words"}, now);
    }
    for (const auto& job : todo.cancels) {
      cancelled.push_back(job.id.number);
      std::erase_if(queue, [&](const listed_batch_job& x) { return x.id.number == job.id.number; });
      it.cancel_answered({job}, "", now);
    }
    queries += todo.query ? 1 : 0;
    if (todo.query)
      answers ? it.listed(queue, now) : it.query_failed("squeue is down", now);
    for (const auto& name : todo.logs)
      it.log_read(name, "its log");
    for (const auto& [nanny, why] : todo.dismissals)
      core.nanny_lost(nanny, why.message(), now);
    for (const auto nanny : todo.drains)
      core.from_nanny(nanny, wire::drain{}, now);
  }

  /// The nanny of the latest job joins.
  peer_id start(nanoseconds lifetime = 1h) {
    queue.back().state = batch_job_state::running;
    core.from_nanny(++last_nanny,
                    wire::offer{.name = queue.back().name,
                                .slots = 2,
                                .pool = "p",
                                .batch_job = queue.back().name,
                                .lifetime_ns = lifetime.count()},
                    now);
    return last_nanny;
  }

  void submit(std::size_t count, nanoseconds limit = 0s) {
    wire::submit tasks{.spec = {.function = "f", .time_limit_ns = limit.count()}};
    while (count-- > 0)
      tasks.calls.push_back({.id = {user, ++last_task}});
    core.from_client(user, std::move(tasks), now);
  }

  void scale(std::uint32_t minimum, std::uint32_t maximum) {
    ASSERT_FALSE(it.scale(minimum, maximum));
    pass(2s);
  }

  time_point now = time_point{} + 1h;
  scheduler::core core{{}};
  pool& it =
      core.supply().add({.name = "p",
                         .system = batch_systems().at("slurm"),
                         .gpus = 0,
                         .slots = 2,
                         .lifetime = 1h,
                         .waits = {.idle = 1min, .start = 10min, .command = 1min, .poll = 30s}},
                        "t", 1);
  std::vector<listed_batch_job> queue;
  receipt::verdict answer = receipt::verdict::accepted;
  bool answers = true;
  words submitted;
  words cancelled;
  int queries = 0;
  std::vector<std::pair<peer_id, wire::assign>> assigned;
  error failure;
  peer_id last_nanny = 2000;
  std::uint64_t last_task = 0;
};

TEST_F(PoolDecisions, OneQueryServesAllJobsAndBacksOffWhileWorkWaits) {
  scale(10, 10);
  submit(1);
  pass(1h);
  EXPECT_THAT(submitted, SizeIs(10));
  EXPECT_THAT(queries, testing::AllOf(testing::Ge(120), testing::Le(130)));
  EXPECT_FALSE(failure);
}

TEST_F(PoolDecisions, NeitherFailedQueriesNorOneAbsenceEndAJob) {
  scale(1, 1);
  const auto hidden = std::exchange(queue, {});
  answers = false;
  pass(10min);
  EXPECT_THAT(it.outlook(), HasSubstr("squeue is down"));
  answers = true;
  for (const auto before = queries; queries == before;)
    pass(100ms);
  queue = hidden;
  pass(2min);
  EXPECT_THAT(submitted, SizeIs(1));

  queue.clear();
  pass(2min);
  EXPECT_THAT(it.status().jobs.front().reason, HasSubstr("the cause is unknown"));
  EXPECT_THAT(submitted, SizeIs(2));
}

TEST_F(PoolDecisions, ASubmissionThatTurnsUpAfterItWasGivenUpLeavesOneJob) {
  answer = receipt::verdict::doubtful;
  scale(1, 1);
  answer = receipt::verdict::accepted;
  pass(50s);
  EXPECT_THAT(submitted, SizeIs(1));
  pass(1min);
  ASSERT_THAT(submitted, SizeIs(2));
  queue.push_back({submitted.front(), {"77"}, batch_job_state::queued});
  queue.push_back({submitted.back(), {"78"}, batch_job_state::queued});
  queue.push_back({"roost-p-other-000001", {"79"}, batch_job_state::queued});
  pass(1min);
  EXPECT_THAT(cancelled, testing::UnorderedElementsAre("77", "78"));
  EXPECT_THAT(it.live_batch_jobs(), SizeIs(1));
}

TEST_F(PoolDecisions, AControllerThatIsAwayIsOutwaitedButNotForEver) {
  answer = receipt::verdict::deferred;
  scale(1, 1);
  submit(1);
  pass(50min);
  EXPECT_FALSE(it.paused());
  EXPECT_THAT(submitted, SizeIs(testing::Lt(20)));
  EXPECT_THAT(it.outlook(), HasSubstr("takes no further job for now: its words"));
  pass(20min);
  EXPECT_TRUE(failure.is<workers_unavailable>());
}

TEST_F(PoolDecisions, AtTheSitesLimitTheEndOfAJobMakesRoomForTheNext) {
  scale(1, 1);
  start();
  answer = receipt::verdict::refused; // In whatever words, since the same request was granted.
  scale(2, 2);
  pass(2h + 1min);
  EXPECT_FALSE(it.paused());
  answer = receipt::verdict::accepted;
  queue.clear();
  queue.push_back({submitted.front(), {"1"}, batch_job_state::ended});
  pass(35s);
  EXPECT_THAT(it.live_batch_jobs(), SizeIs(2));
  EXPECT_EQ(it.status().problem, "");
}

TEST_F(PoolDecisions, OfTwoJobsFromOneSubmissionTheOneWithANannyStays) {
  scale(1, 1);
  const auto name = submitted.front();
  const auto join = [&](peer_id nanny, const std::string& id) {
    core.from_nanny(
        nanny, wire::offer{.name = id, .slots = 2, .pool = "p", .batch_job = name + '/' + id}, now);
  };
  queue.push_back({name, {"2"}, batch_job_state::running});
  join(2002, "2");
  join(2001, "1");
  pass(1min);
  EXPECT_THAT(cancelled, ElementsAre("1"));
  EXPECT_THAT(core.hosts().hosts(), ElementsAre(testing::Key(2002)));
  EXPECT_THAT(submitted, SizeIs(1));
}

TEST_F(PoolDecisions, AJobThatIsStuckIsCancelledAndCountsAsAFailedStart) {
  scale(1, 1);
  submit(1);
  for (int each = 0; each < 3; ++each) {
    queue.back().state = batch_job_state::stuck;
    queue.back().reason = "Eqw";
    pass(1min);
  }
  EXPECT_THAT(cancelled, SizeIs(3));
  EXPECT_THAT(failure.message(), HasSubstr("Eqw"));
}

TEST_F(PoolDecisions, AJobThatHangsOnItsWayOutIsReplacedThoughNoListingSawItRun) {
  scale(1, 1);
  submit(1);
  for (int each = 0; each < 3; ++each) {
    queue.back().state = batch_job_state::ending;
    queue.back().reason = "COMPLETING";
    pass(9min);
    EXPECT_THAT(cancelled, SizeIs(each));
    pass(2min);
  }
  EXPECT_THAT(cancelled, SizeIs(3));
  EXPECT_THAT(failure.message(), HasSubstr("(start_timeout): COMPLETING"));
}

TEST_F(PoolDecisions, JobsOfAnEarlierSchedulerThatEndDoNotPauseThePool) {
  for (const std::string number : {"71", "72", "73"})
    queue.push_back({"roost-p-t-" + number, {number}, batch_job_state::running, "RUNNING"});
  scale(3, 3);
  submit(1);
  EXPECT_THAT(submitted, IsEmpty());
  for (auto& each : queue)
    each.state = batch_job_state::ended;
  pass(1min);
  EXPECT_THAT(submitted, SizeIs(3));
  EXPECT_FALSE(failure);
}

TEST(QuerySchedule, NoChangeBringsAQueryInsideTheLeastInterval) {
  query_schedule queries{1min, 1min};
  const time_point start{};
  queries.answered({}, start);
  queries.bring_forward(start + 1s);
  EXPECT_EQ(queries.next(), start + 1min);
}

TEST_F(PoolDecisions, WorkOutwaitsAPauseWhileAJobIsStillQueued) {
  scale(4, 4);
  submit(1);
  for (std::size_t each = 0; each < 3; ++each)
    queue[each].state = batch_job_state::ended;
  pass(5min);
  EXPECT_TRUE(it.paused());
  EXPECT_FALSE(failure);
  queue[3].state = batch_job_state::ended;
  pass(1min);
  ASSERT_TRUE(failure.is<workers_unavailable>());
  EXPECT_EQ(failure.get_if<workers_unavailable>()->jobs.back().log_tail, "its log");
  EXPECT_THAT(submitted, SizeIs(4));
}

TEST_F(PoolDecisions, NanniesThatKeepDyingYoungPauseThePoolToo) {
  scale(1, 1);
  while (!it.paused() && submitted.size() < 100) {
    start();
    queue.back().state = batch_job_state::ended;
    pass(5s);
  }
  EXPECT_THAT(submitted, SizeIs(10));
}

TEST_F(PoolDecisions, DemandAsksForTheJobsThatItFillsAndScalingDownSparesTheRunning) {
  scale(0, 10);
  EXPECT_THAT(submitted, IsEmpty());
  submit(5);
  pass(5s);
  EXPECT_THAT(submitted, SizeIs(3));
  start();
  pass(5s);
  EXPECT_THAT(submitted, SizeIs(3));
  scale(1, 1);
  EXPECT_THAT(cancelled, testing::UnorderedElementsAre("1", "2"));
  EXPECT_FALSE(core.hosts().hosts().begin()->second.draining);
}

TEST_F(PoolDecisions, ANannyTakesNoTaskThatOutlastsItAndIsReplaced) {
  scale(1, 1);
  start();
  pass(31min);
  submit(1, 30min);
  pass(5s);
  EXPECT_THAT(assigned, IsEmpty());
  ASSERT_THAT(submitted, SizeIs(2));
  const auto second = start();
  pass(1s);
  EXPECT_THAT(assigned, ElementsAre(testing::Key(second)));
  EXPECT_EQ(it.status().problem, "");
}

TEST_F(PoolDecisions, ATaskThatTheProloguesNeverLeaveTimeForEndsAfterThreeJobs) {
  scale(0, 1);
  submit(1, 59min);
  for (int each = 0; each < 3; ++each) {
    pass(5s);
    EXPECT_FALSE(failure);
    start(50min);
  }
  pass(5s);
  EXPECT_TRUE(failure.is<unschedulable>());
  EXPECT_THAT(submitted, SizeIs(3));
}

TEST_F(PoolDecisions, ATaskThatEveryAllocationCutsShortDoesNotRunForEver) {
  scale(1, 1);
  start();
  submit(1);
  for (pass(1s); !failure && assigned.size() < 100; pass(1s)) {
    const auto& [nanny, work] = assigned.back();
    core.from_nanny(nanny,
                    wire::report{.lease = work.lease.id,
                                 .id = work.tasks.front().id,
                                 .outcome = {.error = host_lost{}},
                                 .blame = wire::blame::drain},
                    now);
  }
  EXPECT_TRUE(failure.is<limit_exceeded>());
  EXPECT_THAT(assigned, SizeIs(scheduler::cuts_max));
}

} // namespace
} // namespace roost::pool
