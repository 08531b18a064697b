#include "tests/scenarios/cli/shell.hpp"

#include <algorithm>
#include <csignal>

namespace roost::cli {
namespace {

using namespace testing;

class Ending : public Shell {
protected:
  /// Two tasks, each with output on disk and a grandchild that is hard to stop.
  os::child start_stubborn_work() {
    write("task", R"(trap '' TERM INT HUP
                     seq 100000
                     (setsid bash -c "echo >> up; exec sleep 600" &)
                     sleep 600)");
    auto roost = start("seq 9 > list; exec roost run --each list --workers 2 -- bash task");
    EXPECT_TRUE(eventually([&] { return read("up") == "\n\n"; }));
    return roost;
  }
};

TEST_F(Ending, CtrlCEndsBySigintWithNothingLeftRunning) {
  const auto roost = start_stubborn_work();
  ::kill(-roost.pid, SIGINT);
  EXPECT_EQ(finish(roost).signal, SIGINT);
  EXPECT_THAT(processes(), IsEmpty());
}

TEST_F(Ending, SigtermEndsBySigtermWithNothingLeftRunning) {
  const auto roost = start_stubborn_work();
  ::kill(roost.pid, SIGTERM);
  EXPECT_EQ(finish(roost).signal, SIGTERM);
  EXPECT_THAT(processes(), IsEmpty());
}

TEST_F(Ending, SigkillLeavesNothing) {
  const auto roost = start_stubborn_work();
  ::kill(roost.pid, SIGKILL);
  EXPECT_EQ(finish(roost).signal, SIGKILL);
  EXPECT_TRUE(eventually([&] { return processes().empty(); }));
  EXPECT_TRUE(is_empty(folder / "tmp"));
}

TEST_F(Ending, CtrlCKeepsWhatWasPrintedAndBlamesNoTask) {
  write("list", "echo first\nsleep 600\n");
  const auto roost = start("exec roost run --each list -- sh -c");
  EXPECT_TRUE(eventually([&] { return read(".stdout") == "first\n"; }));
  ::kill(-roost.pid, SIGINT);
  EXPECT_THAT(finish(roost), FieldsAre(-1, SIGINT, "first\n", "roost: interrupted\n", _));
}

TEST_F(Ending, CtrlCWorksWhileNobodyTakesTheOutput) {
  const auto roost = start(R"(mkfifo stuck
      exec roost run -- sh -c 'head -c 100000 /dev/zero; echo > full; yes' 1<> stuck)");
  EXPECT_TRUE(eventually([&] { return !read("full").empty(); }));
  ::kill(roost.pid, SIGINT);
  EXPECT_EQ(finish(roost).signal, SIGINT);
}

TEST_F(Ending, AReaderThatLeavesEndsTheRunQuietly) {
  for (const std::string script : {"yes | roost run --each - -- echo", "roost run -- yes",
                                   "roost run --each <(echo echo y; echo sleep 600) -- sh -c"}) {
    EXPECT_THAT(run(script + " | head -1"), FieldsAre(0, 0, "y\n", "", _)) << script;
    EXPECT_THAT(processes(), IsEmpty()) << script;
  }
}

TEST_F(Ending, CommandsStillDieOfAClosedPipe) {
  EXPECT_THAT(run("roost run -- sh -c 'yes | head -1'"), FieldsAre(0, 0, "y\n", "", _));
}

TEST_F(Ending, LosingTheClusterEndsEndlessInputWithStatus3) {
  const auto script =
      start("exec roost run --each <(exec env -i yes) --workers 2 -- sh -c 'exec sleep 600'");
  // A command that is still starting could miss the kill, and nobody would be left to end it.
  const auto sleeps = [&](pid_t pid) {
    return read("/proc/" + std::to_string(pid) + "/cmdline").starts_with("sleep");
  };
  EXPECT_TRUE(eventually([&] { return std::ranges::count_if(processes(), sleeps) == 2; }));
  for (const pid_t pid : processes())
    if (pid != script.pid)
      ::kill(pid, SIGSTOP);
  for (const pid_t pid : processes())
    if (pid != script.pid)
      ::kill(pid, SIGKILL);
  EXPECT_THAT(finish(script), FieldsAre(3, 0, "", HasSubstr("scheduler_lost"), _));
}

} // namespace
} // namespace roost::cli
