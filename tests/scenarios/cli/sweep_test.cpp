#include "tests/scenarios/cli/shell.hpp"

namespace roost::cli {
namespace {

using namespace testing;

class Sweep : public Shell {
protected:
  shell_result on_cluster(const std::string& script) {
    return run(R"(
      export ROOST_CLUSTER=$PWD/cluster.json
      printf '[pool.%s]\nkind = "local"\ncores = 2\njob_script_prologue = ["export POOL=%s"]\n' \
        a a b b > pools.toml
      echo 'resources = { licence = 1 }' >> pools.toml
      roost up pools.toml 2> scheduler.log &
      trap 'roost down > /dev/null 2>&1; wait' EXIT
    )" + script);
  }
};

TEST_F(Sweep, AnArrayCountsWithItsStepAndWidth) {
  EXPECT_EQ(run("roost run --array 1-6:2,10,008-009 -- echo {#}:{}").out,
            "1:1\n2:3\n3:5\n4:10\n5:008\n6:009\n");
  for (const auto& [text, why] : {std::pair{"5-1", "does not go upwards"},
                                  {"1-9:0", "a step of 0"},
                                  {"1-9%2", "--workers"},
                                  {"1,", "not a list"},
                                  {"1-99999999999", "not a list"}}) {
    const auto end = run(std::string{"roost run --array "} + text + " -- touch ran");
    EXPECT_EQ(end.status, 2);
    EXPECT_THAT(end.err, HasSubstr(why));
  }
}

TEST_F(Sweep, PlaceholdersTakeALinesPathApart) {
  write("list", "in.d/a.tar.gz\nb\n");
  EXPECT_EQ(run("roost run --each list -- echo {.} {/} {/.} {//} {#} '${#}'").out,
            "in.d/a.tar a.tar.gz a.tar in.d 1 ${#}\nb b b . 2 ${#}\n");
}

TEST_F(Sweep, EachRowHasItsOwnLimitsAndFiles) {
  write("runs.csv", "name,mem\nsmall,64MiB\nlarge,1GiB\n");
  const auto end = run(R"(roost run --table runs.csv --memory '{mem}' --output 'logs/{name}.out' \
    --error 'logs/{#}/err' -- sh -c 'echo $0; echo oh >&2; head -c 200M /dev/zero | tail -n 1 | wc -c' {name})");
  EXPECT_EQ(end.status, 1);
  EXPECT_EQ(end.out, "");
  EXPECT_THAT(end.err, AllOf(HasSubstr("1 of 2 tasks"), HasSubstr("budget of 64 MiB")));
  EXPECT_EQ(read("logs/small.out"), "small\n");
  EXPECT_EQ(read("logs/large.out"), "large\n209715200\n");
  EXPECT_EQ(read("logs/2/err"), "oh\n");
}

TEST_F(Sweep, AFileHoldsBothStreamsOfEveryRunOfOneSweep) {
  const std::string sweep = "roost run --array 1 --retries 1 --output {}.log -- sh -c 'echo out; "
                            "sleep 0.1; echo err >&2; false'\n";
  run(sweep + sweep);
  EXPECT_EQ(read("1.log"), "out\nerr\nout\nerr\n");
  EXPECT_THAT(run("roost run --output 1.log/x -- true").err, HasSubstr("storage_failed"));
}

TEST_F(Sweep, OutputKeepsItsOrderAndReplacesNeitherAnInputNorWhatAResumedRunHad) {
  for (int time = 0; time < 2; ++time)
    run("roost run --array 7 --resume done --env N={} --output {}.log -- "
        "sh -c 'echo $N; echo err >&2; echo out; false'");
  EXPECT_EQ(read("7.log"), "7\nerr\nout\n7\nerr\nout\n");
  EXPECT_THAT(run("echo 7.log | roost run --each - --output {} -- cat").err,
              HasSubstr("would replace"));
}

TEST_F(Sweep, ABadRowIsRefusedBeforeAnythingRuns) {
  for (const auto& [row, why] : {std::pair{"../../x,1GiB", "would lead out of"},
                                 {"/tmp/x,1GiB", "would lead out of"},
                                 {"./a,1GiB", "an earlier task writes to 'a' too"},
                                 {"b/,1GiB", "names a folder"},
                                 {"b,512", "give a unit"}}) {
    write("runs.csv", std::string{"name,mem\na,1GiB\n"} + row + '\n');
    const auto end = run("roost run --table runs.csv --memory {mem} --output {name} -- echo hello");
    EXPECT_EQ(end.status, 2);
    EXPECT_THAT(end.err, AllOf(HasSubstr("input 2 of"), HasSubstr(why)));
    EXPECT_EQ(read("a"), "");
  }
  EXPECT_THAT(run("roost run --array 1-2 --output log -- true").err, HasSubstr("the same file"));
}

TEST_F(Sweep, ADryRunPrintsWhatWouldRun) {
  write("runs.csv", "name,mem\nit's,1GiB\n");
  const auto end = run("roost run --dry-run --table runs.csv --memory {mem} --output logs/{#} "
                       "--resume done -- touch {name}; ls | grep -c -e logs -e done -e it");
  EXPECT_EQ(end.out, "touch 'it'\\''s' >>logs/1 2>&1 # --memory 1GiB\n0\n");
}

TEST_F(Sweep, HaltStartsNothingAfterTheFailure) {
  const auto soon = run(R"(roost run --array 1-50 --workers 2 --halt soon -- bash -c \
    'touch $0; [ $0 = 1 ] || { await 1; touch failed; exit 1; }; await failed; sleep 0.5; echo done')");
  EXPECT_EQ(soon.status, 1);
  EXPECT_EQ(soon.out, "done\n");
  EXPECT_THAT(soon.err, HasSubstr("no input after the first 2 was run"));
  const auto now = run("roost run --array 1-50 --workers 2 --halt now,fail=2 -- sh -c "
                       "'[ $0 = 1 ] && sleep 600; false'");
  EXPECT_THAT(now.err, AllOf(HasSubstr("2 task_failed"), HasSubstr("1 cancelled")));
}

TEST_F(Sweep, PoolsResourcesAndTheCallersEnvironmentReachTheTasks) {
  const auto end = on_cluster(R"(
    export MINE=secret TMPDIR=$TMPDIR/.
    for flags in '--pool a' '--pool b --export' '--resource licence=1'; do
      roost run $flags -- sh -c 'echo $POOL $MINE ${TMPDIR##*/.}'  | cut -d/ -f1
    done
    roost run --pool c -- true)");
  EXPECT_EQ(end.out, "a \nb secret \nb \n") << end.err;
  EXPECT_THAT(end.err, HasSubstr("there is no pool 'c'"));
}

TEST_F(Sweep, AHigherPriorityStartsFirst) {
  write("runs.csv", "name,rank\nlow,-1\nhigh,5\nmiddle,0\n");
  on_cluster(R"(
    hold=$(roost run --detach --resource licence=1 -- bash -c 'touch held; until [ -e go ]; do sleep 0.05; done')
    await held
    job=$(roost run --detach --table runs.csv --resource licence=1 --priority {rank} -- \
      sh -c 'echo $0 >> order' {name})
    touch go; roost results $job)");
  EXPECT_EQ(read("order"), "high\nmiddle\nlow\n");
}

TEST_F(Sweep, AfterWaitsForAJobAndRunsNothingIfItFails) {
  const auto end = on_cluster(R"(
    gate='until [ -e go ]; do sleep 0.05; done; echo $0 >> made; exit $0'
    good=$(roost run --detach --array 0,0 -- sh -c "$gate")
    bad=$(roost run --detach -- sh -c 'until [ -e go ]; do sleep 0.05; done; false')
    next=$(roost run --detach --after $good -- cat made)
    never=$(roost run --detach --after $good --after $bad -- touch ran)
    roost run --after $good -- cat made 2> waits &
    until grep -q waiting waits; do sleep 0.05; done
    touch go; wait $!
    roost results $next
    roost results $never --json 2> /dev/null | grep -o '"kind":"dependency_failed"'
    roost run --after $bad -- touch ran; echo $?; ls ran)");
  EXPECT_EQ(end.out, "0\n0\n0\n0\n\"kind\":\"dependency_failed\"\n1\n") << end.err;
}

TEST_F(Sweep, AJobsFailuresRunAgainWithOtherLimitsAndTheRestOfItsOptions) {
  write("runs.csv", "Name;Time\nquick;0,01\nslow;1,5\n");
  const auto end = on_cluster(R"(
    job=$(roost run --detach --table runs.csv --commas decimal --time-limit 1s --env A=1 \
      --output 'logs/{#}' -- sh -c 'sleep $1; echo $0 $A' {name} {time})
    roost results $job 2> /dev/null
    again=$(roost run --detach --failed $job --time-limit 1.1s)
    roost results $again 2> /dev/null; echo $?
    cd logs; roost run --failed $again --time-limit 1m --json | cut -d, -f2,3; echo $?)");
  EXPECT_EQ(end.out, "1\n\"input\":\"slow;1,5\"\n0\n") << end.err;
  EXPECT_EQ(read("logs/1"), "quick 1\n");
  EXPECT_EQ(read("logs/2"), "slow 1\n");
}

} // namespace
} // namespace roost::cli
