// A command is told to stop, and gets time to save its progress.

#include "tests/scenarios/cli/shell.hpp"

namespace roost::cli {
namespace {

using namespace testing;

/// `./train` runs until it is signalled, saves slowly and exits with 0. Once it has saved, a
/// further run ends at once.
class Grace : public Shell {
protected:
  Grace() {
    write("train", R"(#!/bin/bash
      [ ! -e saved ] || { echo resumed; exit; }
      trap 'echo TERM >> signals; sleep 0.3; touch saved; exit 0' TERM
      trap 'echo other >> signals; sleep 0.3; touch saved; exit 0' USR1 USR2 INT
      touch started; while :; do sleep 0.05; done)");
    std::filesystem::permissions(folder / "train", std::filesystem::perms::owner_all);
  }

  /// Runs `./train` on a nanny, does `disturb` to it, and lets a second nanny finish the task.
  shell_result disturbed(const std::string& disturb) {
    return run(R"(
      export ROOST_CLUSTER=$PWD/cluster.json
      tree() { pgrep -P $1 | while read -r each; do tree $each; echo $each; done; }
      roost scheduler 2> scheduler.log &
      roost nanny --workers 1 --job pool/job --drain-grace 0.5s 2> nanny.log & nanny=$!
      roost run --json -- sh -c './train; true' > result & client=$!
      await started
    )" + disturb +
               R"(
      wait $nanny
      roost nanny --workers 1 2> nanny.log &
      wait $client; cut -d, -f3,4,6 result; roost down > /dev/null; wait)");
  }
  static constexpr const char* resumed_for_free = R"("ok":true,"stdout":"resumed\n","attempts":1)"
                                                  "\n";
};

TEST_F(Grace, AtItsTimeLimitACommandSavesAndStillFails) {
  const auto end = run("roost run --time-limit 1s --signal USR1 -- ./train");
  EXPECT_THAT(end.err, HasSubstr("time_limit_exceeded"));
  EXPECT_EQ(read("signals"), "other\n");
  EXPECT_TRUE(std::filesystem::exists(folder / "saved"));
}

TEST_F(Grace, ACommandThatIgnoresTheSignalIsKilledAfterIt) {
  const auto end =
      run("roost run --time-limit 0.2s --grace 0.3s -- sh -c \"trap '' TERM; sleep 600\"");
  EXPECT_THAT(end.err, HasSubstr("time_limit_exceeded"));
}

TEST_F(Grace, WithoutOneAndForMemoryTheKillIsImmediate) {
  run("roost run --time-limit 1s --grace 0 -- ./train");
  const auto end =
      run("roost run --memory 64MiB -- bash -c './train & await started; tail /dev/zero'");
  EXPECT_THAT(end.err, HasSubstr("memory_budget_exceeded"));
  EXPECT_EQ(read("signals"), "");
}

TEST_F(Grace, EndingRoostRunWaitsForTheSave) {
  const auto end = run("roost run -- ./train & await started; kill $!; wait $!; ls saved");
  EXPECT_EQ(end.out, "saved\n");
}

TEST_F(Grace, ACancelledJobSaves) {
  const auto end = run(R"(
    export ROOST_CLUSTER=$PWD/cluster.json
    roost scheduler 2> scheduler.log & roost nanny 2> nanny.log &
    job=$(roost run --detach -- ./train); await started
    roost results $job --cancel > /dev/null; roost results $job; ls saved
    roost down > /dev/null; wait)");
  EXPECT_EQ(end.out, "saved\n");
  EXPECT_THAT(end.err, HasSubstr("cancelled"));
}

TEST_F(Grace, ADrainedCommandThatExitsWithZeroIsNotTakenForFinished) {
  EXPECT_EQ(disturbed("kill $nanny").out, resumed_for_free);
  EXPECT_EQ(read("signals"), "TERM\n");
}

TEST_F(Grace, ASignalToEveryProcessIsADrainAndComesOnce) {
  for (const std::string signal : {"TERM", "USR2", "INT"}) {
    run("rm -f saved started signals");
    const auto end = disturbed("kill -" + signal + " $(tree $nanny) $nanny 2> /dev/null");
    EXPECT_EQ(end.out, resumed_for_free) << signal << read("result");
    EXPECT_EQ(read("signals"), signal == "TERM" ? "TERM\n" : "other\n");
  }
}

} // namespace
} // namespace roost::cli
