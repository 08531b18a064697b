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

TEST_F(Detach, KeepsBothEndsOfALongOutputAndSaysWhatIsMissing) {
  const auto end = on_cluster(R"(
    nanny
    job=$(roost run --detach -- sh -c 'seq 100000; seq 100000 >&2')
    roost results $job 2> err > out; cmp out err && sed -n '1p; /roost/p; $p' out)");
  EXPECT_EQ(end.out, "1\n[roost: 558175 bytes are left out here; a detached command keeps the "
                     "first 10 KiB and the last 20 KiB of each stream]\n100000\n");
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
    roost results $(roost run --detach --gang 2 -- sh -c 'echo $RANK; exit $RANK') 2> /dev/null
    roost results $(roost run --detach --retries 1 -- false) --json 2> /dev/null | cut -d, -f6
    roost results $(roost run --detach --each /dev/null -- false); echo "status $?")");
  EXPECT_EQ(end.out, R"("row":{"x":"1"},"ok":true,"stdout":"1\n")"
                     "\n0\n1\n1\n\"attempts\":2\nstatus 0\n")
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
  const auto end = run(R"(
    export ROOST_CLUSTER=$PWD/cluster.json
    start() { roost scheduler --state state 2>> scheduler.log & scheduler=$!; }
    restart() { kill -9 $scheduler; wait $scheduler; start; }
    start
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

TEST_F(Detach, ResumeWorksOnAClusterToo) {
  const auto end = on_cluster(R"(
    nanny
    roost results $(printf '1\n2\n' | roost run --detach --each - -- test 1 =) --json > done
    printf '1\n2\n' | roost run --each - --resume done -- echo)");
  EXPECT_EQ(end.out, "2\n") << end.err;
}

} // namespace
} // namespace roost::cli
