// Pools of this host, of real SSH hosts, and on the stand-in for LSF.

#include "tests/scenarios/pools/site.hpp"

#include "actors/os/files.hpp"
#include "runtime/config/pool_checks.hpp"
#include "tests/scenarios/support/processes.hpp"

#include <roost/roost.hpp>

#include <nlohmann/json.hpp>

#include <csignal>
#include <sstream>

namespace roost::scenario {

using namespace literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using testing::UnorderedElementsAre;

std::size_t length(const std::vector<char>& bytes) {
  return bytes.size();
}
ROOST_TASK(length);

const std::string local_pool = "kind = 'local'\ncores = 1\n";
const std::string at_gate = "echo $PPID >>begun; until [ -e gate ]; do sleep 0.1; done";

TEST_F(Pools, FollowDemandBetweenTheMinimumAndTheMaximum) {
  up(local_pool + "minimum = 1\nmaximum = 3\nidle_timeout = 1");
  ASSERT_TRUE(has_jobs(1, "running"));
  std::vector<future<void>> tasks;
  for (int each = 0; each < 5; ++each)
    tasks.push_back(run(at_gate));
  ASSERT_TRUE(eventually([&] { return lines_of(folder / "begun").size() == 3; }));
  open_gate(folder / "gate");
  user().gather(tasks, patience);
  ASSERT_TRUE(has_jobs(2, "ended"));
  EXPECT_THAT(pool().jobs, SizeIs(3));
  EXPECT_THAT(jobs("ended").front().reason, HasSubstr("no work needed it"));
}

TEST_F(Pools, GrowForAGangAndOnlyWhereTheWorkFits) {
  up(local_pool + "maximum = 4\ngpus = 0\n[pool.big]\n" + local_pool + "maximum = 4\ngpus = 1");
  value_of(user().run_gang({.size = 3}, {.arguments = {"true"}}));
  EXPECT_THAT(pool().jobs, SizeIs(3));
  EXPECT_THAT(user().status().pools.at(1).jobs, IsEmpty());
  value_of(run("true", {.gpus = 1}));
  EXPECT_THAT(pool().jobs, SizeIs(3));
  EXPECT_THAT(user().status().pools.at(1).jobs, SizeIs(1));
}

TEST_F(Pools, HandWhatWasPutFromOneAllocationToTheNext) {
  up(local_pool + "maximum = 1\nwalltime = '8s'\nidle_timeout = 1");
  const auto data = user().put(std::vector<char>(1_MiB));
  ASSERT_TRUE(has_jobs(2, "ended"));
  EXPECT_THAT(jobs("ended").back().reason, HasSubstr("walltime is nearly over"));
  EXPECT_EQ(value_of(user().submit(length, data)), 1_MiB);
}

TEST_F(Pools, ScaleByTheCommandAndRefuseWhatCannotBe) {
  up(local_pool + "jobs = 0");
  const auto task = run("true");
  ASSERT_TRUE(is_told(task, "scaled to 0 jobs"));
  for (const auto& [flags, why] : {std::pair{"--pool mian 1", "the pools are 'main'"},
                                   {"--minimum 3 --maximum 2", "above the maximum"},
                                   {"", "give either"},
                                   {"1 --maximum 2", "give either"}}) {
    const auto result = shell(std::string{"roost scale "} + flags);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr(why));
  }
  ASSERT_EQ(shell("roost scale 2").status, 0);
  value_of(task);
  ASSERT_TRUE(has_jobs(2, "running"));
  const auto told = nlohmann::json::parse(shell("roost status --json").out)["pools"][0];
  EXPECT_EQ(told["maximum"], 2);
  EXPECT_EQ(told["jobs"][1]["state"], "running");
  ASSERT_EQ(shell("roost scale 0").status, 0);
  ASSERT_TRUE(has_jobs(2, "ended"));
  EXPECT_THAT(user().status().hosts, IsEmpty());
}

TEST_F(Pools, AJobWhoseNannyNeverComesIsEndedWithItsLog) {
  up(local_pool + "start_timeout = '1s'\njob_script_prologue = ['echo mounting; sleep 600']");
  const auto task = user().submit(length, user().put(std::vector<char>(1_MiB)));
  EXPECT_THAT(as<workers_unavailable>(error_of<dependency_failed>(task).cause).message(),
              AllOf(HasSubstr("did not join within 1s"), HasSubstr("mounting")));
}

TEST_F(Pools, ADryRunPrintsTheScriptsAndAWrongFileStartsNothing) {
  stand_in("sbatch", "touch submitted");
  write("pools.toml", "[pool.a]\n" + batch_pool("slurm") + "[pool.b]\n" + batch_pool("lsf"));
  EXPECT_THAT(shell("roost up pools.toml --dry-run").out,
              AllOf(HasSubstr("#SBATCH --mem=1024M\n"), HasSubstr("#BSUB -M 1024MB\n")));
  const auto result = shell("echo 'wall_time = 5' >>pools.toml; roost up pools.toml");
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, AllOf(HasSubstr("pools.toml:13"), HasSubstr("mean 'walltime'?")));
  EXPECT_THAT(entries_of(folder.path()), UnorderedElementsAre("bin", "pools.toml"));
}

TEST_F(Pools, KnowEveryFlagOfTheNanny) {
  std::istringstream listed{shell("roost nanny --help | grep -o '^  --[a-z-]*'").out};
  const std::vector<std::string> flags{std::istream_iterator<std::string>{listed}, {}};
  EXPECT_THAT(flags, testing::UnorderedElementsAreArray(known_nanny_flags()));
}

TEST_F(Pools, StartFromCppAndEndWithTheirObject) {
  const cluster_config config{
      .cluster_file = folder / "cluster.json",
      .pools = {{.kind = "local", .cores = 1, .jobs = 0, .program = ROOST_PROGRAM}}};
  std::vector<pid_t> processes;
  {
    const pooled_cluster cluster{config};
    EXPECT_THAT(thrown_by<invalid_request>([&] { pooled_cluster{config}; }).reason,
                HasSubstr("a scheduler is running"));
    cluster.adapt(0, 2);
    EXPECT_EQ(value_of(cluster.connect().submit(length, std::vector<char>(3))), 3U);
    thrown_by<invalid_request>([&] { cluster.scale(1, "other"); });
    processes = descendants_of(::getpid());
  }
  EXPECT_THAT(processes, SizeIs(testing::Ge(2)));
  EXPECT_THAT(still_running(processes), IsEmpty());
}

TEST_F(Pools, EndWithTheirOwner) {
  child_program owner{{"sleep", "600"}};
  write("pools.toml", "[pool.main]\n" + local_pool);
  scheduler.emplace(std::vector<std::string>{ROOST_PROGRAM, "up", "pools.toml", "--owner",
                                             std::to_string(owner.pid())},
                    launch);
  value_of(run("true"));
  const auto processes = descendants_of(scheduler->pid());
  owner.signal(SIGKILL);
  EXPECT_EQ(scheduler->await_exit().exit_code, 0);
  EXPECT_THAT(still_running(processes), IsEmpty());
}

class Ssh : public Pools {
  void SetUp() override {
    if (!start_servers("sshd"))
      GTEST_SKIP() << no_servers;
  }
};

TEST_F(Ssh, RunsWorkOnTwoHostsNamesTheOthersAndLeavesNothing) {
  const auto known = shell("cat ~/.ssh/known_hosts").out;
  up("kind = 'ssh'\ncores = 1\nhosts = ['alpha', 'gone', 'beta', 'stranger']");
  const std::string meet = "hostname >>hosts; until [ $(wc -l <hosts) = 2 ]; do sleep 0.1; done";
  user().gather(std::vector{run(meet), run(meet)}, patience);
  EXPECT_THAT(lines_of(folder / "hosts"), UnorderedElementsAre("alpha", "beta"));
  ASSERT_TRUE(has_jobs(6, "ended"));
  EXPECT_FALSE(pool().paused);
  EXPECT_THAT(pool().problem, AllOf(HasSubstr("host 'gone' has had 3 failed starts"),
                                    HasSubstr("host 'stranger' has had 3")));
  EXPECT_THAT(shell("roost status").out,
              AllOf(HasSubstr("Connection refused"), HasSubstr("Host key verification failed")));
  EXPECT_EQ(shell("cat ~/.ssh/known_hosts").out, known);
  EXPECT_THAT(error_of<workers_unavailable>(run("true", {.workers = {"main-gone"}})).message(),
              HasSubstr("could not reach gone"));

  const std::string key = nlohmann::json::parse(*os::read_file(folder / "cluster.json"))["key"];
  EXPECT_THAT(shell("cat /proc/[0-9]*/{cmdline,environ} roost-logs/*").out,
              AllOf(HasSubstr("main-alpha"), Not(HasSubstr(key))));
  const auto busy = run(at_gate, {.workers = {"main-beta"}});
  ASSERT_TRUE(eventually([&] { return lines_of(folder / "begun").size() == 1; }));
  EXPECT_EQ(shell("roost down").status, 0);
  scheduler->await_exit();
  EXPECT_EQ(roost_processes(), "");
}

TEST_F(Ssh, NanniesEndWhenTheSchedulerIsKilled) {
  up("kind = 'ssh'\nhosts = ['alpha']\ndeath_timeout = '1h'\nlocal_directory = \"~/it's; $(x)\"");
  value_of(run("test -d ~/\"it's; \"'$(x)'"));
  scheduler->signal(SIGKILL);
  EXPECT_TRUE(eventually([] { return roost_processes().empty(); }, 20s)) << roost_processes();
}

TEST_F(Ssh, NanniesAndTheBoundsOfScaleOutlastARestartOfAJournalledScheduler) {
  write("pools.toml", "state = 'state'\n[pool.main]\nkind = 'ssh'\nhosts = ['alpha', 'beta']");
  const std::vector<std::string> command{ROOST_PROGRAM, "up", "pools.toml"};
  scheduler.emplace(command, launch);
  scale_pool(user(), "", 1, 1);
  ASSERT_TRUE(
      eventually([&] { return user().status().hosts.size() == 1 && jobs("starting").empty(); }));
  const auto task = run(at_gate);
  ASSERT_TRUE(eventually([&] { return lines_of(folder / "begun").size() == 1; }));
  for (const int signal : {SIGKILL, SIGTERM}) {
    scheduler->signal(signal);
    scheduler->await_exit();
    scheduler.emplace(command, launch);
    ASSERT_TRUE(has_jobs(1, "running"));
    EXPECT_EQ(pool().maximum, 1U);
  }
  open_gate(folder / "gate");
  value_of(task);
  EXPECT_THAT(lines_of(folder / "begun"), SizeIs(1));
  EXPECT_EQ(shell("roost down").status, 0);
  scheduler->await_exit();
  EXPECT_TRUE(eventually([] { return roost_processes().empty(); })) << roost_processes();
}

class Lsf : public Pools {
protected:
  Lsf() { stand_in_lsf(); }
  nlohmann::json facts(const std::string& id) {
    return nlohmann::json::parse(os::read_file(folder / ("lsf/" + id + "/facts")).value());
  }
};

TEST_F(Lsf, WorkWaitsWithLsfsReasonAndThenRunsOnItsGpus) {
  open_gate(folder / "lsf/closed");
  up(batch_pool("lsf", "gpus = 2\nwalltime = '12:00'\nlocal_directory = '$TMPDIR/spill'"));
  const auto task = run("echo $CUDA_VISIBLE_DEVICES >devices", {.gpus = 2});
  ASSERT_TRUE(is_told(task, "job 101 is queued: PEND (The queue is inactivated by the "
                            "administrator;), expected to start at Jan  2 03:04"));
  shell("rm lsf/closed");
  value_of(task);
  EXPECT_EQ(lines_of(folder / "devices").at(0), "0,1");
  EXPECT_EQ(facts("101")["minutes"], 720);
  EXPECT_EQ(shell("test -d lsf/101/spill && roost down && test -e lsf/101/status").status, 0);
}

TEST_F(Lsf, FailuresComeInItsOwnWords) {
  up(batch_pool("lsf", "queue = 'nrmal'\n[pool.dying]") + batch_pool("lsf", "interface = 'ib9'"));
  EXPECT_THAT(error_of<workers_unavailable>(run("true")).message(),
              AllOf(HasSubstr("nrmal: No such queue. Job not submitted."),
                    HasSubstr("EXIT (exit code 2)"), HasSubstr("no network interface 'ib9'")));
}

TEST_F(Lsf, SizesGetAtLeastTheirBytesWhateverTheSitesUnit) {
  open_gate(folder / "lsf/closed");
  int id = 100;
  for (const std::string unit : {"KB", "MB", "GB"})
    for (const auto& [size, bytes] : {std::pair{"24GB", 24_GB}, {"24GiB", 24_GiB}}) {
      write("pools.toml",
            std::string{"[pool.a]\nkind = 'lsf'\ncores = 2\nmemory = '"} + size + "'");
      const auto number = std::to_string(++id);
      ASSERT_EQ(shell("roost up pools.toml --dry-run | LSF_UNIT_FOR_LIMITS=" + unit +
                      " bsub && bkill " + number)
                    .status,
                0);
      for (const auto* figure : {"limit_bytes", "reserved_bytes"}) {
        EXPECT_GE(facts(number)[figure], bytes) << unit;
        EXPECT_LT(facts(number)[figure], bytes + 1_GiB) << unit;
      }
    }
}

} // namespace roost::scenario
