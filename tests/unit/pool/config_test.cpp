// From the user's file to job scripts, and from the batch systems' output to facts.

#include "actors/os/files.hpp"
#include "actors/pool/backends/batch_system.hpp"
#include "runtime/config/pool_checks.hpp"
#include "tests/scenarios/support/scratch.hpp"

#include <gmock/gmock.h>

namespace roost::pool {
namespace {

using namespace literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Optional;
using verdict = receipt::verdict;

cluster_config read(const std::string& text) {
  const scenario::scratch_folder folder;
  os::write_file_atomically(folder / "pools.toml", text);
  return read_cluster_config(folder / "pools.toml");
}

/// Its fifth line is the first of `more`.
std::string pool_of(const std::string& kind, const std::string& more) {
  return "[pool.a]\nkind = '" + kind + "'\ncores = 4\nmemory = '8GiB'\n" + more;
}

std::string script(const std::string& kind, const std::string& more) {
  return job_script(read(pool_of(kind, more)));
}

std::string complaint(const std::string& text) {
  try {
    read(text);
    return "none";
  } catch (const error& failure) {
    return failure.message();
  }
}

const batch_system& slurm = *batch_systems().at("slurm");
const batch_system& lsf = *batch_systems().at("lsf");

TEST(PoolConfig, OneRequestGivesTheDirectivesAndTheNannysFlags) {
  const std::string more = "gpus = 2\nprocesses = 2\nwalltime = '1d2h'\nqueue = 'q'\naccount = 'p'";
  const auto nanny =
      AllOf(HasSubstr("--workers 2 "), HasSubstr("--host-memory 7782MiB "),
            HasSubstr("--granted-gpus 2 "), HasSubstr("+ 93600))"), HasSubstr("(roost_end - 300)"),
            HasSubstr("--death-timeout 1m "), HasSubstr("OMP_NUM_THREADS=2"));
  EXPECT_THAT(script("slurm", more),
              AllOf(nanny, HasSubstr("#SBATCH --cpus-per-task=4\n#SBATCH --mem=8192M\n"
                                     "#SBATCH --gres=gpu:2\n#SBATCH --time=1-02:00:00\n"
                                     "#SBATCH --partition=\"q\"\n#SBATCH --account=\"p\"\n")));
  EXPECT_THAT(script("lsf", more),
              AllOf(nanny, HasSubstr("#BSUB -n 4\n#BSUB -M 8192MB\n#BSUB -R \"span[hosts=1]\"\n"
                                     "#BSUB -R \"rusage[mem=8192MB]\"\n#BSUB -gpu \"num=2\"\n"
                                     "#BSUB -W 1560\n#BSUB -q \"q\"\n#BSUB -P \"p\"\n")));
}

TEST(PoolConfig, TheOtherSystemsAreAskedInTheirOwnWords) {
  const std::string more = "gpus = 2\nwalltime = '1d2h'\naccount = 'p'";
  EXPECT_THAT(script("pbs", more + "\nnodes = 2"),
              AllOf(HasSubstr("#PBS -l select=2:ncpus=4:mem=8192mb:ngpus=2\n#PBS -l place=scatter\n"
                              "#PBS -l walltime=26:00:00\n#PBS -A \"p\"\n"),
                    HasSubstr("pbsdsh -n")));
  EXPECT_THAT(script("sge", more),
              HasSubstr("#$ -pe smp 4\n#$ -l mem_free=2048M\n#$ -l gpu=2\n#$ -l h_rt=26:00:00\n"));
  EXPECT_THAT(script("htcondor", more), HasSubstr("request_memory = 8192\n"));
  EXPECT_THAT(script("lsf", "nodes = 2"),
              AllOf(HasSubstr("-n 8\n"), HasSubstr("span[ptile=4]"), HasSubstr("blaunch")));
  EXPECT_THAT(script("slurm", "job_extra = ['--nodes=2']"), HasSubstr("srun --ntasks=2 "));
}

TEST(PoolConfig, AKindMayHaveCapitals) {
  EXPECT_THAT(script("SLURM", ""), HasSubstr("#SBATCH --cpus-per-task=4\n"));
  EXPECT_EQ(read("[pool.a]\nkind = 'Local'").pools.at(0).kind, "local");
}

TEST(PoolConfig, ATimeWithAPointHasTheBoundsOfAnyOther) {
  EXPECT_EQ(read("liveness = 2.5\n" + pool_of("lsf", "")).liveness, 2500ms);
  for (const std::string time : {"1e30", "inf", "nan"})
    EXPECT_THAT(complaint("liveness = " + time + '\n' + pool_of("lsf", "")),
                HasSubstr("is not a time"));
}

TEST(PoolConfig, AWalltimeIsReadInItsOwnSystemsGrammar) {
  const auto walltime = [](const char* kind, const std::string& text) {
    return requests_of(read(pool_of(kind, "walltime = " + text))).front().walltime;
  };
  EXPECT_EQ(walltime("slurm", "'12:00'"), 12min);
  EXPECT_EQ(walltime("lsf", "'12:00'"), 12h);
  EXPECT_EQ(walltime("slurm", "90"), 90min);
  EXPECT_EQ(walltime("lsf", "'0:90'"), 90min);
  EXPECT_EQ(walltime("slurm", "'2-12'"), 60h);
  EXPECT_EQ(walltime("slurm", "'1-0:30'"), 24h + 30min);
  EXPECT_EQ(walltime("slurm", "01:02:03"), 1h + 2min + 3s);
  EXPECT_EQ(walltime("lsf", "'01:30:00'"), 90min);
  EXPECT_THAT(script("lsf", "walltime = '61s'"), HasSubstr("-W 2\n"));
  EXPECT_THAT(complaint(pool_of("local", "walltime = '12:00'")), HasSubstr("ambiguous"));
}

TEST(PoolConfig, TheUsersOwnDirectivesCount) {
  EXPECT_THAT(script("slurm", "job_extra_directives = ['--gres gpu:a100:3,tmp:5']"),
              AllOf(HasSubstr("--granted-gpus 3"), Not(HasSubstr("--gres=gpu"))));
  EXPECT_THAT(script("slurm", "gpus = 1\njob_extra = ['--gres=tmp:5', '--mem-per-cpu=2G']"),
              AllOf(HasSubstr("--gpus-per-node=1\n"), Not(HasSubstr("--mem="))));
  EXPECT_THAT(script("lsf", "job_extra = ['-R rusage[mem=2048,scratch=8000]', '-gpu \"num=2\"']"),
              AllOf(HasSubstr("#BSUB -R rusage[mem=2048,scratch=8000]\n"),
                    Not(HasSubstr("mem=8192")), HasSubstr("--granted-gpus 2")));
  EXPECT_THAT(script("lsf", "job_extra = ['-R rusage[ngpus_physical=2.00:scratch=5]']"),
              AllOf(HasSubstr("--granted-gpus 2"), Not(HasSubstr("#BSUB -gpu"))));
  EXPECT_THAT(complaint(pool_of("lsf", "job_extra = ['-W1:00']")), HasSubstr("set `walltime`"));
  EXPECT_THAT(script("lsf", "job_extra = ['-We 30']"), HasSubstr("#BSUB -We 30\n"));
  EXPECT_THAT(script("slurm", "job_directives_skip = ['--mem', 'job-name']"),
              AllOf(Not(HasSubstr("--mem=")), HasSubstr("--job-name")));
  EXPECT_THAT(script("slurm", R"(worker_extra_args = ['--resources "a=1 b=2"', '--memory', '1g'])"),
              AllOf(HasSubstr("--resources a=1,b=2 "), HasSubstr("--memory 1g")));
}

TEST(PoolConfig, AMistakeIsNamedWithItsLine) {
  for (const auto& [more, expected] : std::vector<std::pair<std::string, std::string>>{
           {"wall_time = '1h'", ":5: pool 'a', wall_time: there is no key 'wall_time'; did you "
                                "mean 'walltime'?"},
           {"GPUS = 1", "did you mean 'gpus'?"},
           {"worker_extra_args = ['--log-json', '--log-level=warning']", "did you mean 'warn'?"},
           {"partition = 'x'", "did you mean 'queue'?"},
           {"listen = 'x:1'", ":5: pool 'a', listen: it belongs above the first pool"},
           {"worker_extra_args = [\n'--relay-only',\n'--store-memroy=1g']",
            ":7: pool 'a', worker_extra_args: there is no nanny flag '--store-memroy'; did you "
            "mean '--store-memory'?"},
           {"worker_extra_args = ['--workers', '2']", "use `processes`"},
           {"worker_extra_args = ['--memory']", "needs a value"},
           {"worker_extra_args = ['--memory', '2GiB']", "4 of 2 GiB is more than the 7.6 GiB"},
           {"worker_extra_args = ['--resources', 'a']", "not NAME=AMOUNT"},
           {"job_extra = ['-t 5']", ":5: pool 'a', job_extra_directives: '-t 5': the nanny must"},
           {"job_extra = ['-c 2']", "asks for fewer than the 4 cores"},
           {"job_extra = ['--mem-per-cpu=1G']", "asks for 4 GiB in all, and the nanny offers 7.6"},
           {"job_extra = ['-n 8']", "one nanny on each node"},
           {"nodes = 3\njob_extra = ['-N2']", "`nodes` asks for 3"},
           {"container_runtime = 'podman'", "name the image"},
           {"image = 'x'", "only Kubernetes"},
           {"[pool.b]\nkind = 'sge'\ncores = 1\nmemory = '1GB'\nnodes = 2", "can span nodes"},
           {"[pool.b]\nkind = 'kubernetes'", "name an image"},
           {"[pool.b]\nkind = 'allocation'", "runs in no Slurm"},
           {"job_extra = [\"-C x\\nrm y\"]", "one line"},
           {"gpus = 1\njob_extra = ['--gpus=2']", "it asks for 2 GPUs, and `gpus` for 1"},
           {"queue = \"a\\nrm y\"", "line break"},
           {"walltime = 0", "from 2s"},
           {"gpus = -1", "-1 is not from 0"},
           {"jobs = '2'", "a whole number"},
           {"jobs = 1.5", "a whole number"},
           {"minimum = 3\nmaximum = 2", ":5: pool 'a', minimum: 3 is not from 0 to 2"},
           {"jobs = 1\nmaximum = 2", "either"},
           {"[pool.b]\nkind = 'ssh'\nhosts = ['a']\nmaximum = 2", "more than the 1 in `hosts`"},
           {"hosts = ['x']", "only a pool of kind 'ssh'"},
           {"\ncores = 2", ":6: this is not TOML"},
           {"\n[\n", "this is not TOML"},
           {"\nqueue = [}", "this is not TOML"},
           {"\nqueue = 5µs", "this is not TOML"},
           {"[pool.b]\nkind = 'slrum'", ":6: pool 'b', kind: there is no kind 'slrum'; did you "
                                        "mean 'slurm'?"},
           {"[pool.b]\nkind = 'lsf'\ncores = 1", ":5: pool 'b', memory: say how much"},
           {"[pool.b]\nkind = 'local'\nmemory = 4000", "give a unit"},
           {"[pool.b]\nkind = 'ssh'\nhosts = ['a', '-oProxyCommand=x']", "not the name of a host"},
           {"[pool.'b c']\nkind = 'local'", "letters, digits"}})
    EXPECT_THAT(complaint(pool_of("slurm", more)), HasSubstr(expected)) << more;
  EXPECT_THAT(complaint(""), HasSubstr("there is no pool"));
  EXPECT_THAT(complaint("[pool]\nkind = 'local'"), HasSubstr("give each pool a name"));
  EXPECT_THAT(complaint("[[pool]]\nkind = 'local'"), HasSubstr("give each pool a name"));
  EXPECT_THAT(complaint("kind = 'local'"), HasSubstr("belongs under"));
}

TEST(PoolConfig, PoolsKeepTheOrderOfTheFileHoweverItWasSaved) {
  const auto pools =
      read("\xEF\xBB\xBF[pool.z]\r\nkind = 'local'\r\n[pool.a]\r\nkind='local'").pools;
  EXPECT_THAT(pools, ElementsAre(testing::Field(&pool_options::name, "z"),
                                 testing::Field(&pool_options::name, "a")));
}

TEST(Adapters, OnlyAWholeLineIsAJobsId) {
  const auto taken = slurm.read_receipt({0, "7 nodes are down\n2024;see the wiki\n42;far\n", "x"});
  EXPECT_EQ(taken.outcome, verdict::accepted);
  EXPECT_EQ(taken.id.number, "42");
  EXPECT_EQ(taken.id.site, "far");
  EXPECT_EQ(slurm.read_receipt({0, "Submitted batch job 9 on cluster c\n"}).id.site, "c");
  EXPECT_EQ(lsf.read_receipt({0, "Job <x>\nJob <9> is submitted to queue <q>.\n"}).id.number, "9");
  for (const command_result& unsure :
       {command_result{0, "2024\n42\n"}, {0, ""}, {{}, ""}, {1, "", "Socket timed out on send"}})
    EXPECT_EQ(slurm.read_receipt(unsure).outcome, verdict::doubtful);
  EXPECT_EQ(slurm.read_receipt({1, "", "Invalid account"}).outcome, verdict::refused);
}

TEST(Adapters, ARefusalThatWillPassIsToldFromOneThatWillNot) {
  for (const auto& [kind, passing, lasting] :
       {std::tuple{"slurm", "sbatch: error: QOSMaxSubmitJobPerUserLimit",
                   "QOSMaxWallDurationPerJobLimit"},
        {"slurm", "Unable to contact slurm controller (connect failure)", "Invalid account"},
        {"lsf", "User <u>: Pending job threshold reached. Job not submitted.", "No such queue"},
        {"pbs", "qsub: would exceed complex's per-user limit", "qsub: Unknown queue"},
        {"sge", "job rejected: only 5 jobs are allowed per user", "unknown resource"},
        {"htcondor", "would exceed MAX_JOBS_PER_OWNER", "Executable file does not exist"},
        {"kubernetes", "is forbidden: exceeded quota: compute", "cannot create resource"}}) {
    const auto& system = *batch_systems().at(kind);
    EXPECT_EQ(system.read_receipt({1, "", passing}).outcome, verdict::deferred) << passing;
    EXPECT_EQ(system.read_receipt({1, "", lasting}).outcome, verdict::refused) << lasting;
  }
}

TEST(Adapters, PbsSaysWhyAJobWaitsOrHasEnded) {
  const auto& pbs = *batch_systems().at("pbs");
  EXPECT_EQ(pbs.read_receipt({0, "2 days to maintenance\n42.head.example\n"}).id.number,
            "42.head.example");
  const auto seen = pbs.read_listing(
      {153,
       "Job Id: 42.head\n    Job_Name = a\n    job_state = Q\n    comment = Not Running: Insuff"
       "\n\ticient amount of resource: ncpus\n\nJob Id: 43.head\n    job_state = Q\n"
       "    comment = Can Never Run: no such host\n",
       "qstat: Unknown Job Id 44.head\n"});
  EXPECT_EQ(seen->at(0).reason, "Q (Not Running: Insufficient amount of resource: ncpus)");
  EXPECT_EQ(seen->at(1).state, batch_job_state::stuck);
  const auto end =
      pbs.read_inquiry({0, "Job Id: 4.h\n job_state = F\n Exit_status = -29\n"}, false);
  EXPECT_EQ(end->state, batch_job_state::ended);
  EXPECT_EQ(end->reason, "F, Exit_status -29: it exceeded its walltime");
  EXPECT_FALSE(pbs.read_listing({1, "", "qselect: cannot connect to server head (errno=111)"}));
}

TEST(Adapters, KubernetesSaysWhyAPodWaitsOrHasEnded) {
  const auto standing = [](const std::string& status) {
    const auto pod =
        batch_systems()
            .at("kubernetes")
            ->read_listing(
                {0, R"({"items":[{"metadata":{"name":"roost-a"},"status":{)" + status + "}}]}"})
            ->at(0);
    return std::pair{pod.state, pod.reason};
  };
  const std::string nanny = R"(,"containerStatuses":[{"name":"nanny","state":)";
  EXPECT_THAT(standing(R"("phase":"Failed")" + nanny +
                       R"({"terminated":{"reason":"OOMKilled","exitCode":137}}}])"),
              testing::Pair(batch_job_state::ended, "OOMKilled, exit code 137"));
  EXPECT_THAT(
      standing(R"("phase":"Pending")" + nanny + R"({"waiting":{"reason":"ImagePullBackOff"}}}])"),
      testing::Pair(batch_job_state::starting, "ImagePullBackOff"));
  EXPECT_THAT(
      standing(
          R"("phase":"Failed","conditions":[{"type":"DisruptionTarget","reason":"PreemptionByScheduler"}])"),
      testing::Pair(batch_job_state::preempted, "PreemptionByScheduler"));
}

TEST(Adapters, AFailedQueryIsNotAnEmptyQueue) {
  EXPECT_THAT(slurm.read_listing({0, ""}), Optional(IsEmpty()));
  EXPECT_THAT(lsf.read_listing({255, "", "No job found\n"}), Optional(IsEmpty()));
  for (const auto* system : {&slurm, &lsf})
    for (const command_result& failed :
         {command_result{1, ""}, {{}, ""}, {0, "", "error: no controller"}})
      EXPECT_FALSE(system->read_listing(failed));
}

TEST(Adapters, OnlyAKnownEndIsAnEnd) {
  const auto of_slurm = [](const std::string& state) {
    return slurm.read_listing({0, "1|j|" + state + "|N/A|None"})->at(0).state;
  };
  const auto of_lsf = [](const std::string& state, const std::string& reason = "-") {
    return lsf.read_listing({0, "1|j|" + state + "|-|-|" + reason + "|-"})->at(0).state;
  };
  for (const auto* state : {"COMPLETING", "STAGE_OUT"})
    EXPECT_EQ(of_slurm(state), batch_job_state::ending);
  EXPECT_EQ(of_lsf("ZOMBI"), batch_job_state::ending);
  for (const auto* state : {"CONFIGURING", "INVALID", ""})
    EXPECT_EQ(of_slurm(state), batch_job_state::unclear);
  EXPECT_EQ(of_slurm("OUT_OF_MEMORY"), batch_job_state::ended);
  EXPECT_EQ(of_lsf("UNKWN"), batch_job_state::unclear);
  EXPECT_EQ(of_lsf("SSUSP"), batch_job_state::suspended);
  EXPECT_EQ(of_lsf("EXIT", "TERM_MEMLIMIT: job killed"), batch_job_state::ended);
  EXPECT_EQ(of_lsf("EXIT", "TERM_PREEMPT: job killed"), batch_job_state::preempted);
}

} // namespace
} // namespace roost::pool
