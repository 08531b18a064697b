#include "tests/scenarios/cli/shell.hpp"

namespace roost::cli {
namespace {

using namespace testing;

/// Scripts run beside a scheduler, and call `nanny` for a host of two workers.
class Detach : public Shell {
protected:
  shell_result on_cluster(const std::string& script) {
    return run(R"(
      ulimit -c 0
      export ROOST_CLUSTER=$PWD/cluster.json
      roost scheduler 2> scheduler.log &
      nanny() { roost nanny --workers 2 2> nanny.log & }
      trap 'roost down > /dev/null 2>&1; kill $(jobs -p) 2> /dev/null; wait' EXIT
    )" + script);
  }

  /// The scheduler has a journal, and the script can `restart` it.
  shell_result with_journal(const std::string& script) {
    return run(R"(
      export ROOST_CLUSTER=$PWD/cluster.json
      start() { roost scheduler --state state 2>> scheduler.log & scheduler=$!; }
      restart() { kill -9 $scheduler; wait $scheduler; start; }
      start
    )" + script);
  }
};

TEST_F(Detach, AJobOutlivesItsClientAndPrintsAsRunDoesAnyNumberOfTimes) {
  write("list", "0\n3\ncrash\ncaf\xe9\n");
  write("work", R"(echo "out $1"; echo "err $1" >&2
    case $1 in crash) kill -SEGV $$ ;; [0-9]) exit $1 ;; esac)");
  const auto end = on_cluster(R"(
    job=$(roost run --detach --each list -- sh work)
    roost results $job --status
    nanny
    level() { sed -E 's/"(seconds|peak_bytes|task|worker).:[^,}]*//g; s/task \S*|worker [^ :"]*//g'; }
    roost run --each list --json -- sh work 2> /dev/null | level > direct
    roost results $job --json 2> /dev/null | level > later
    roost results $job; echo "status $?"
    roost results $job --status --json)");
  EXPECT_EQ(end.out, "0 succeeded, 0 failed, 4 unfinished\n"
                     "out 0\nout 3\nout crash\nout caf\xe9\nstatus 1\n"
                     R"({"tasks":4,"succeeded":2,"failed":2,"unfinished":0})"
                     "\n");
  EXPECT_THAT(end.err, AllOf(HasSubstr("err 0\nerr 3\n"), HasSubstr("2 of 4 tasks failed")));
  EXPECT_THAT(read("direct"), HasSubstr(R"("signal":11)"));
  EXPECT_EQ(read("later"), read("direct"));
}

TEST_F(Detach, AWaitSaysWhyAndItsEndLeavesTheJobAlone) {
  const auto end = on_cluster(R"(
    job=$(roost run --detach -- echo done)
    roost results $job 2> waiting & waiter=$!
    until grep -q waiting: waiting; do sleep 0.05; done
    kill $waiter; wait $waiter
    nanny
    roost results $job)");
  EXPECT_EQ(end.status, 0) << end.err;
  EXPECT_EQ(end.out, "done\n");
}

TEST_F(Detach, IsExplainedAsAJobAndItsFailuresKeepTheirLines) {
  const auto end = on_cluster(R"(
    job=$(seq 2 | roost run --detach --each - -- sh -c 'echo one >&2; echo two >&2; [ $0 = 1 ]')
    roost explain $job > before
    nanny
    roost results $job > /dev/null 2>&1
    roost explain $job | cut -d: -f2
    roost status > status
    roost status > /dev/full; echo "status $?")");
  EXPECT_THAT(read("before"), AllOf(HasSubstr(": 0 succeeded, 0 failed, 2 unfinished\ntask "),
                                    HasSubstr("(sh): queued")));
  EXPECT_EQ(end.out, " 1 succeeded, 1 failed, 0 unfinished\nstatus 1\n");
  EXPECT_THAT(end.err, HasSubstr("cannot write the output: No space left"));
  EXPECT_THAT(read("status"), HasSubstr("\n      one\n      two\n"));
}

TEST_F(Detach, IsCancelledAndForgottenOnlyWhenAsked) {
  const auto end = on_cluster(R"(
    nanny
    job=$(printf '0\n600\n600\n600\n' | roost run --detach --each - -- sleep)
    until roost results $job --status | grep -q '^1 '; do sleep 0.05; done
    roost results $job --forget; echo "status $?"
    roost results $job --cancel
    roost results $job --json | grep -c '"kind":"cancelled"'
    roost results $job --forget
    roost results $job; echo "status $?")");
  EXPECT_EQ(end.out, "status 2\n1 succeeded, 0 failed, 3 cancelled\n3\n"
                     "1 succeeded, 3 failed, 0 unfinished; the job is forgotten\nstatus 2\n");
  EXPECT_THAT(end.err, AllOf(HasSubstr("add --cancel"), HasSubstr("this cluster has no job")));
}

TEST_F(Detach, KeepsAllOutputOnDiskAfterItsHostHasGoneAndUntilItIsForgotten) {
  const auto end = on_cluster(R"(
    scheduler=$!
    nanny
    job=$(printf '0\n3\n' | roost run --detach --each - -- sh -c \
      'seq 10000000; seq 100000 >&2; exit $0')
    until roost results $job --status | grep -q ' 0 unfinished'; do sleep 0.05; done
    kill -9 $!; wait $!
    roost results $job 2> err | cmp - <(seq 10000000; seq 10000000) && echo whole
    head -n 200000 err | cmp - <(seq 100000; seq 100000) && tail -n +200001 err
    awk '/VmHWM/ { print $2 }' /proc/$scheduler/status > peak
    roost results $job --forget > /dev/null
    while ls cluster.json.output | grep -q .; do sleep 0.05; done)");
  EXPECT_THAT(end.out, AllOf(StartsWith("whole\nroost: 1 of 2 tasks failed\n  1 task_failed"),
                             HasSubstr("exited with status 3")))
      << end.err;
  EXPECT_FALSE(exists(folder / "cluster.json.output"));
#ifndef __SANITIZE_ADDRESS__
  EXPECT_LT(std::stoi(read("peak")), 70'000) << "KiB, of which one task printed 77,000";
#endif
}

TEST_F(Detach, KeepsWhatAStoppedCommandPrintedAndOnlyTheLastAttempts) {
  const auto end = on_cluster(R"(
    nanny
    job=$(roost run --detach --retries 1 -- sh -c \
      'if mkdir first 2> /dev/null; then seq 1000; exit 1; fi; echo second; exec sleep 600')
    until grep -rqs second cluster.json.output; do sleep 0.05; done
    roost results $job --cancel
    roost results $job
    ls cluster.json.output/* | wc -l)");
  EXPECT_EQ(end.out, "0 succeeded, 0 failed, 1 cancelled\nsecond\n1\n") << end.err;
}

TEST_F(Detach, FailsATaskWhoseOutputIsNotKept) {
  const auto end = on_cluster(R"(
    nanny
    kind() { roost results $1 --json | grep -o '"kind":"[a-z_]*"'; }
    job=$(roost run --detach -- seq 1000)
    roost results $job | wc -l
    rm -r cluster.json.output
    kind $job
    touch cluster.json.output
    kind $(roost run --detach -- yes))");
  EXPECT_EQ(end.out, "1000\n\"kind\":\"data_lost\"\n\"kind\":\"storage_failed\"\n");
  EXPECT_THAT(end.err, AllOf(HasSubstr("printed 3893 bytes to standard output"),
                             HasSubstr("cannot keep this command's output")));
}

TEST_F(Detach, IsListedUntilItIsForgotten) {
  const auto end = on_cluster(R"(
    roost jobs
    nanny
    job=$(seq 3 | roost run --detach --each - -- test 1 = {})
    roost results $job 2> /dev/null
    roost jobs | sed -E "s/$job/ID/; s/[0-9-]{10} [0-9:]{5}/WHEN/; s/ +/ /g"
    roost jobs --json | sed -E "s/$job/ID/; s/20[0-9T:-]{17}Z/WHEN/; s|$(pwd -P)|HERE|"
    roost results $job --forget > /dev/null
    roost jobs --json)");
  EXPECT_EQ(end.out, "This cluster has no detached jobs.\n"
                     "JOB SUBMITTED SUCCEEDED FAILED UNFINISHED COMMAND\n"
                     "ID WHEN 1 2 0 test 1 = {}\n"
                     R"({"job":"ID","tasks":3,"succeeded":1,"failed":2,"unfinished":0,)"
                     R"("submitted":"WHEN","command":"test 1 = {}","directory":"HERE"})"
                     "\n")
      << end.err;
}

TEST_F(Detach, ListsMorePagesThanOneValueHoldsInOrder) {
  const auto end = on_cluster(R"(
    pad=$(head -c 31000 /dev/zero | tr '\0' x)
    job=$(seq -f "%g$pad" 1030 | roost run --detach --each - -- true)
    roost results $job --cancel
    roost results $job --json | sed -E 's/.*"input":"([0-9]+)x.*/\1/' | cmp - <(seq 1030))");
  EXPECT_EQ(end.out, "0 succeeded, 0 failed, 1030 cancelled\n");
  EXPECT_EQ(end.status, 0) << end.err;
}

TEST_F(Detach, TakesTablesGangsOptionsAndNothingAtAll) {
  write("runs.csv", "x\n1\n");
  const auto end = on_cluster(R"(
    nanny
    roost results $(roost run --detach --table runs.csv -- echo {x}) --json | cut -d, -f3-5
    roost results $(roost run --detach --gang 2 -- sh -c 'echo $RANK')
    roost results $(roost run --detach --gang 2 -- sh -c 'echo rank $RANK
      until grep -rqs "rank 0" cluster.json.output; do sleep 0.05; done; exit $RANK') 2> /dev/null
    roost results $(roost run --detach --retries 1 -- false) --json 2> /dev/null | cut -d, -f6
    roost results $(roost run --detach --each /dev/null -- false); echo "status $?")");
  EXPECT_EQ(end.out, R"("row":{"x":"1"},"ok":true,"stdout":"1\n")"
                     "\n0\n1\nrank 0\nrank 1\n\"attempts\":2\nstatus 0\n")
      << end.err;
}

TEST_F(Detach, StartsNothingIfAnyInputIsRefused) {
  const auto end = on_cluster(R"(
    printf 'a\nb\0\n' | roost run --detach --each - -- echo; echo $?
    (echo a; head -c 70000 /dev/zero | tr '\0' x) | roost run --detach --each - -- echo; echo $?
    (head -c 62000 /dev/zero | tr '\0' x) | roost run --detach --each - -- echo; echo $?
    roost run --detach --workers 2 -- true; echo $?
    roost run --detach --resume file -- true; echo $?
    ROOST_CLUSTER= roost run --detach -- true; echo $?
    roost results nonsense; echo $?
    roost status --connect-timeout 60s --json > status)");
  EXPECT_EQ(end.out, "2\n2\n2\n2\n2\n2\n2\n");
  EXPECT_THAT(end.err,
              AllOf(HasSubstr("limit_exceeded: input 2: the size of a detached command in"),
                    HasSubstr("limit_exceeded: input 1: the size of a detached command's"),
                    HasSubstr("--detach needs a cluster")));
  EXPECT_THAT(read("status"), AllOf(HasSubstr(R"("queued":0)"), HasSubstr(R"("failed":0)")));
}

TEST_F(Detach, AJobSurvivesItsSchedulerByTheJournal) {
  const auto end = with_journal(R"(
    job=$(seq 3 | roost run --detach --each - -- sh -c 'echo $0 >> ran; echo $0; [ $0 != 2 ]')
    restart
    roost nanny --workers 1 2> nanny.log &
    roost results $job --connect-timeout 60s
    restart
    roost results $job --connect-timeout 60s
    roost down > /dev/null; kill $(jobs -p); wait)");
  EXPECT_EQ(end.out, "1\n2\n3\n1\n2\n3\n") << end.err;
  EXPECT_EQ(read("ran"), "1\n2\n3\n");
}

TEST_F(Detach, OutputIsWholeThoughTheSchedulerIsKilledWhileItFlows) {
  const auto end = with_journal(R"(
    roost nanny --workers 1 2> nanny.log &
    job=$(roost run --detach -- sh -c 'echo run >> ran; n=0
      until [ -e enough ]; do seq $((n + 1)) $((n + 50000)); n=$((n + 50000)); done; echo $n > last')
    for size in 3M 9M; do
      until find state -name '*.out' -size +$size | grep -q .; do sleep 0.01; done
      restart
    done
    touch enough
    roost results $job --connect-timeout 60s > /dev/null
    restart
    roost jobs --connect-timeout 60s | grep -c $job
    roost results $job | cmp - <(seq $(cat last)) && echo whole
    roost down > /dev/null; kill $(jobs -p); wait)");
  EXPECT_EQ(end.out, "1\nwhole\n") << end.err;
  EXPECT_EQ(read("ran"), "run\n");
}

/// The journal has a job of format 1 that has ended, and one that has not started.
TEST_F(Detach, ReadsAndFinishesJobsOfTheFirstFormat) {
  const auto end = run("mkdir state; cp '" FIXTURES "/jobs-format-1.journal' state/journal"
                       R"(
    export ROOST_CLUSTER=$PWD/cluster.json
    roost scheduler --state state 2> scheduler.log &
    roost jobs --connect-timeout 60s --json > jobs
    roost nanny --workers 1 2> nanny.log &
    roost results $(grep '"tasks":2' jobs | cut -d'"' -f4); echo "status $?"
    roost results $(grep '"unfinished":1' jobs | cut -d'"' -f4) | cmp - <(seq 100000) && echo whole
    roost down > /dev/null; kill $(jobs -p); wait)");
  EXPECT_EQ(end.out, "out 0\nout 3\nstatus 1\nwhole\n") << end.err;
  EXPECT_THAT(end.err, AllOf(HasSubstr("err 0\nerr 3\n"), HasSubstr("exited with status 3")));
}

TEST_F(Detach, ResumeWorksOnAClusterToo) {
  const auto end = on_cluster(R"(
    nanny
    roost results $(printf '1\n2\n' | roost run --detach --each - -- test 1 =) --json > done
    printf '1\n2\n' | roost run --each - --resume done -- echo; echo "status $?"
    printf '1\n2\n' | roost run --each - --resume done --json -- test 1 = | cut -d, -f2)");
  EXPECT_EQ(end.out, "status 2\n\"input\":\"2\"\n") << end.err;
}

} // namespace
} // namespace roost::cli
