// Pools on a real Slurm. Its rare faults come from scripts that wrap its commands.

#include "tests/scenarios/pools/site.hpp"

#include "actors/os/files.hpp"
#include "tests/scenarios/support/processes.hpp"

#include <roost/roost.hpp>

#include <csignal>

namespace roost::scenario {

using namespace literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::UnorderedElementsAre;

int outgrow() {
  leak(400_MiB);
  stall();
}
ROOST_TASK(outgrow);

class Slurm : public Pools {
protected:
  void SetUp() override {
    if (!start_servers("slurm"))
      GTEST_SKIP() << no_servers;
  }
  /// The states of the jobs that have not ended, one a line.
  std::string queue() { return shell("/usr/bin/squeue --noheader --format=%T").out; }
  /// Lets a job that was submitted with --hold go.
  void release(const std::string& id) { ASSERT_EQ(shell("scontrol release " + id).status, 0); }
};

TEST_F(Slurm, WorkWaitsForAJobThatIsHeldFor20SecondsAndSaysWhy) {
  up(batch_pool("slurm", "job_extra_directives = ['--begin=now+20']"));
  const auto task = run("touch done");
  child_program waiting{{ROOST_PROGRAM, "run", "--", "echo", "ran"}, launch};
  ASSERT_TRUE(is_told(task, "PENDING (BeginTime), expected to start at 2"));
  EXPECT_THAT(thrown_by<wait_timed_out>([&] { task.get(10ms); }).reason, HasSubstr("BeginTime"));
  EXPECT_THAT(shell("roost status").out, ContainsRegex("[0-9]+ queued: PENDING .BeginTime., exp"));
  EXPECT_THAT(shell("roost explain " + to_string(task.id())).out, HasSubstr("BeginTime"));
  value_of(task);
  EXPECT_EQ(waiting.await_exit().exit_code, 0);
  EXPECT_EQ(waiting.out(), "ran\n");
  EXPECT_THAT(waiting.err(), HasSubstr("BeginTime"));
  EXPECT_THAT(pool().jobs, ElementsAre(Field(&job_status::state, "running")));
}

TEST_F(Slurm, JobsThatStartAtDifferentTimesAreAllUsedAndDownCancelsEveryOne) {
  up(batch_pool("slurm", "jobs = 4\njob_extra_directives = ['--hold']"));
  std::vector<future<void>> tasks;
  for (int each = 0; each < 3; ++each)
    tasks.push_back(run("echo $SLURM_JOB_ID >>used; until [ -e gate ]; do sleep 0.1; done"));
  ASSERT_TRUE(eventually([&] {
    const auto all = jobs("queued");
    return all.size() == 4 && all.back().reason.find("JobHeld") != std::string::npos;
  }));
  const auto held = jobs("queued");
  for (std::size_t at = 0; at < 3; ++at) {
    release(held[at].id);
    ASSERT_TRUE(eventually([&] { return lines_of(folder / "used").size() == at + 1; }));
  }
  open_gate(folder / "gate");
  user().gather(tasks, patience);
  EXPECT_THAT(lines_of(folder / "used"), ElementsAre(held[0].id, held[1].id, held[2].id));
  EXPECT_EQ(shell("roost down").status, 0);
  EXPECT_EQ(queue(), "");
  EXPECT_EQ(scheduler->await_exit().exit_code, 0);
  EXPECT_EQ(roost_processes(), "");
}

TEST_F(Slurm, AJobThatDiesAtStartReachesTheClientWithItsStderrAndScaleTriesAgain) {
  up(batch_pool("slurm",
                "job_script_prologue = ['[ -e mended ] || { echo no module x >&2; exit 7; }']"));
  const auto failure = error_of<workers_unavailable>(run("true"));
  ASSERT_THAT(failure.jobs, SizeIs(3));
  for (const auto& job : failure.jobs) {
    EXPECT_THAT(job.reason, HasSubstr("FAILED"));
    EXPECT_THAT(job.log_tail, AllOf(HasSubstr("no module x"), HasSubstr("status 7")));
  }
  EXPECT_THAT(shell("roost status").out, AllOf(HasSubstr("paused"), HasSubstr("| no module x")));
  error_of<workers_unavailable>(run("true"));
  EXPECT_THAT(pool().jobs, SizeIs(3));

  ASSERT_EQ(shell("touch mended; roost scale 1").status, 0);
  value_of(run("true"));
  EXPECT_EQ(pool().problem, "");
}

TEST_F(Slurm, ARejectedSubmissionGivesSlurmsOwnWords) {
  up(batch_pool("slurm", "queue = 'no such'"));
  EXPECT_THAT(error_of<workers_unavailable>(run("true")).message(),
              HasSubstr("invalid partition specified: no such"));
}

TEST_F(Slurm, AJobWithTwoGpusRunsTwoTasksOnDifferentDevices) {
  launch.variables.emplace_back("SBATCH_GRES", "gpu:1");
  up(batch_pool("slurm", "gpus = 2\nprocesses = 2"));
  const std::string script =
      "echo $CUDA_VISIBLE_DEVICES >>devices; until [ $(wc -l <devices) = 2 ]; do sleep 0.1; done";
  user().gather(std::vector{run(script, {.gpus = 1}), run(script, {.gpus = 1})}, patience);
  EXPECT_THAT(lines_of(folder / "devices"), UnorderedElementsAre("0", "1"));
}

TEST_F(Slurm, AJobThatDoesNotGetItsGpusSaysSo) {
  up(batch_pool("slurm", "gpus = 2\njob_directives_skip = ['--gres']\n"
                         "job_script_prologue = ['export CUDA_VISIBLE_DEVICES=']"));
  EXPECT_THAT(error_of<workers_unavailable>(run("true", {.gpus = 1})).message(),
              HasSubstr("asked for 2 GPUs, and this host shows it 0"));
}

TEST_F(Slurm, TheStepThatPassesSignalsOnLeavesNoProcessToHoldTheJob) {
  up(batch_pool("slurm"));
  const auto has_step = [&] { return shell("squeue -s -o %j | grep roost-signals").status == 0; };
  std::optional<pid_t> passer;
  ASSERT_TRUE(eventually([&] {
    for (const auto pid : descendants_of(1))
      if (const auto line = os::read_file("/proc/" + std::to_string(pid) + "/cmdline").value_or("");
          line.starts_with('/') && line.find("kill -USR1 $0") != std::string::npos &&
          !descendants_of(pid).empty())
        passer = pid;
    return passer.has_value();
  }));
  ASSERT_TRUE(has_step());
  // As if the shell had started a child just after Slurm listed the processes to end.
  ::kill(*passer, SIGKILL);
  EXPECT_TRUE(eventually([&] { return !has_step(); }));
}

TEST_F(Slurm, MemoryKillsAndARequeueLeaveTheCountsRight) {
  up(batch_pool("slurm"));
  for (int each = 0; each < 8; ++each)
    error_of<memory_budget_exceeded>(user().options({.memory = 100_MiB}).submit(outgrow));
  ASSERT_THAT(pool().jobs, ElementsAre(Field(&job_status::state, "running")));
  const auto id = pool().jobs.front().id;

  for (int each = 0; each < 3; ++each) {
    ASSERT_EQ(shell("scontrol requeuehold " + id).status, 0);
    ASSERT_TRUE(has_jobs(1, "queued"));
    EXPECT_THAT(user().status().hosts, IsEmpty());
    const auto task = run("echo $SLURM_RESTART_COUNT >>restarts");
    // Slurm holds a requeued job back for two minutes. In the very second of the requeue, its
    // credential would still count as revoked, and the launch would fail.
    ASSERT_TRUE(eventually([&] { return queue() == "PENDING\n"; }));
    release(id + "; scontrol update StartTime=now+2 JobId=" + id);
    value_of(task);
    EXPECT_THAT(pool().jobs, ElementsAre(AllOf(Field(&job_status::id, id),
                                               Field(&job_status::state, "running"))));
  }
  EXPECT_THAT(lines_of(folder / "restarts"), ElementsAre("1", "2", "3"));
  EXPECT_THAT(user().status().hosts, SizeIs(1));
  EXPECT_EQ(queue(), "RUNNING\n");
  EXPECT_EQ(pool().problem, "");
}

TEST_F(Slurm, PreemptionIsNoFailedStart) {
  up(batch_pool("slurm", "job_script_prologue = ['[ -e calm ] || { echo >>begun; sleep 600; }']"));
  const auto task = run("true");
  for (std::size_t each = 1; each <= 3; ++each) {
    ASSERT_TRUE(eventually([&] { return lines_of(folder / "begun").size() == each; }));
    if (each == 3)
      open_gate(folder / "calm");
    ASSERT_EQ(shell("sbatch -p urgent -c 8 --mem=1M -o /dev/null --wrap true").status, 0);
  }
  value_of(task);
  EXPECT_THAT(jobs("ended"),
              AllOf(SizeIs(3), testing::Each(Field(&job_status::reason, HasSubstr("PREEMPTED")))));
}

TEST_F(Slurm, WorkLongerThanAnAllocationFinishesThroughSuccessiveOnesWithNoRetryCharged) {
  up(batch_pool("slurm", "walltime = '0:09'\ndrain_margin = '3s'\nmaximum = 1"));
  // It keeps its progress, and is done once it has seen three jobs.
  const auto task = run("echo $SLURM_JOB_ID >>seen; [ $(sort -u seen | wc -l) = 3 ] || sleep 600");
  task.get(3 * patience);
  EXPECT_EQ(task.usage().attempts, 1U);
  EXPECT_EQ(pool().problem, "");
}

TEST_F(Slurm, ATaskThatNoAllocationCouldFitSubmitsNoJob) {
  up(batch_pool("slurm", "walltime = '12:00'\nmaximum = 4"));
  EXPECT_THAT(error_of<unschedulable>(run("true", {.time_limit = 12min})).message(),
              AllOf(HasSubstr("1 CPU for 12m"), HasSubstr("for 10m48s in pool 'main'")));
  for (const task_options& need : {task_options{.cpus = 2}, {.gpus = 1}, {.memory = 1_GiB}})
    error_of<unschedulable>(run("true", need));
  error_of<unschedulable>(user().run_gang({.size = 5}, {.arguments = {"true"}}));
  EXPECT_THAT(pool().jobs, IsEmpty());
  EXPECT_EQ(queue(), "");
}

TEST_F(Slurm, AnSbatchThatTimesOutAfterAcceptingLeavesExactlyOneJob) {
  stand_in("sbatch", "/usr/bin/sbatch \"$@\" >>accepted; exec sleep 600");
  up(batch_pool("slurm", "command_timeout = '5s'\njob_extra_directives = ['--hold']"));
  const auto task = run("true");
  ASSERT_TRUE(is_told(task, "JobHeldUser"));
  release(pool().jobs.front().id);
  value_of(task);
  EXPECT_THAT(lines_of(folder / "accepted"), ElementsAre(pool().jobs.front().id));
  EXPECT_THAT(pool().jobs, SizeIs(1));
  EXPECT_EQ(queue(), "RUNNING\n");
}

TEST_F(Slurm, BannersClustersUnknownStatesAndAFailingSqueueMisleadNothing) {
  const std::string needs_site =
      R"sh(for a; do [ "$a" = --clusters=far ] && far=1 || rest+=("$a"); done
    echo "Maintenance on 24 May | 2 days"
  )sh";
  stand_in("sbatch",
           R"sh(echo 'Account 4711 has 12 hours left'; echo 'sbatch: error: old plugin' >&2
    echo "$(/usr/bin/sbatch "$@" | tee -a accepted);far")sh");
  stand_in("scancel", needs_site + R"sh([ -z "$far" ] || /usr/bin/scancel "${rest[@]}")sh");
  stand_in("squeue", needs_site + R"sh(echo >>queries
    [ ! -e down ] || { echo 'slurm_load_jobs error: Unable to contact slurm controller' >&2; exit 1; }
    [ -z "$far" ] || { echo 'CLUSTER: far'; /usr/bin/squeue "${rest[@]}" |
      sed 's/|PENDING|[^|]*|/|NEW_STATE|INVALID|/'; })sh");
  up(batch_pool("slurm", "jobs = 2\njob_extra_directives = ['--hold']"));
  const auto task = run("true");
  ASSERT_TRUE(is_told(task, "NEW_STATE (JobHeldUser); job"));
  EXPECT_EQ(pool().jobs.front().estimate, "");

  open_gate(folder / "down");
  ASSERT_TRUE(is_told(task, "Unable to contact slurm controller"));
  const auto asked = lines_of(folder / "queries").size();
  ASSERT_TRUE(eventually([&] { return lines_of(folder / "queries").size() >= asked + 3; }));
  release(pool().jobs.front().id);
  value_of(task);
  const auto all = pool().jobs;
  ASSERT_THAT(all, SizeIs(2));
  EXPECT_THAT(lines_of(folder / "accepted"), ElementsAre(all[0].id, all[1].id));
  EXPECT_EQ(shell("rm down; roost down").status, 0);
  EXPECT_EQ(queue(), "");
}

TEST_F(Slurm, DownSaysWhichJobsItCouldNotCancelAndTheNextSchedulerAdoptsThem) {
  stand_in("scancel", "echo 'scancel: error: Access/permission denied' >&2; exit 1");
  const auto table = batch_pool("slurm", "job_extra_directives = ['--hold']");
  up(table);
  ASSERT_TRUE(is_told(run("true"), "JobHeldUser"));
  const auto id = pool().jobs.front().id;
  const auto down = shell("roost down");
  EXPECT_EQ(down.status, 1);
  EXPECT_THAT(down.err, AllOf(HasSubstr("could not cancel job " + id), HasSubstr("denied")));
  EXPECT_NE(scheduler->await_exit().exit_code, 0);

  ASSERT_EQ(shell("rm bin/scancel").status, 0);
  up(table);
  release(id);
  EXPECT_EQ(shell("roost run --connect-timeout 60s -- printenv SLURM_JOB_ID").out, id + '\n');
  EXPECT_EQ(queue(), "RUNNING\n");
}

TEST_F(Slurm, DecimalAndBinarySizesEachGetAtLeastTheirBytes) {
  launch.variables.emplace_back("SBATCH_MEM_PER_NODE", "100");
  up("kind = 'slurm'\ncores = 1\nmemory = '24GB'\n"
     "[pool.binary]\nkind = 'slurm'\ncores = 1\nmemory = '24GiB'\n");
  ASSERT_TRUE(eventually([&] { return user().status().hosts.size() == 2; }));
  for (const auto& host : user().status().hosts) {
    value_of(run("echo $SLURM_MEM_PER_NODE >" + host.name, {.workers = {host.name}}));
    const auto granted = std::stoull(lines_of(folder / host.name).at(0)) * 1_MiB;
    const auto asked = host.name.starts_with("main") ? 24_GB : 24_GiB;
    EXPECT_GE(granted, asked);
    EXPECT_LT(granted, asked + 1_MiB);
    EXPECT_LE(host.memory_bytes + 256_MiB, asked);
  }
}

TEST_F(Slurm, PathsStayTextAndTmpdirIsTheComputeNodes) {
  const std::string odd = R"(a b'"$(touch hit)`touch hit`%j\;#)";
  write("pools.toml", "log_directory = '''" + odd + "/logs'''\n[pool.main]\n" +
                          batch_pool("slurm", "local_directory = '''$TMPDIR/" + odd +
                                                  "'''\n"
                                                  "interface = 'site0'\n"
                                                  "job_script_prologue = ['TMPDIR=$PWD/node']"));
  launch.variables.emplace_back("ROOST_CLUSTER", folder / (odd + "/cluster.json"));
  const auto result = shell("roost up pools.toml --detach >/dev/null && roost run -- echo ran && "
                            "roost status --json | grep -o 127.1.0.1; roost down");
  EXPECT_EQ(result.out, "ran\n127.1.0.1\n") << result.err;
  EXPECT_THAT(entries_of(folder / "node"), ElementsAre(odd));
  EXPECT_THAT(entries_of(folder / (odd + "/logs")), SizeIs(2));
  EXPECT_THAT(entries_of(folder.path()), testing::Not(testing::Contains("hit")));
}

TEST_F(Slurm, AJobEndsAfterTheDeathTimeoutWhenItsSchedulerIsKilled) {
  write("pools.toml", "liveness = '3s'\n[pool.main]\n" + batch_pool("slurm", "death_timeout = 5"));
  scheduler.emplace(std::vector<std::string>{ROOST_PROGRAM, "up", "pools.toml"}, launch);
  ASSERT_EQ(shell("roost run --connect-timeout 60s -- true").status, 0);
  scheduler->signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return queue().empty(); }));
}

} // namespace roost::scenario
