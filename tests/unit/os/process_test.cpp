#include "tests/unit/os/support.hpp"

#include <csignal>

namespace roost::os {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

using Spawn = process_fixture;
using ProcessTree = process_fixture;

spawn_options shell(const std::string& script) {
  return {.program = "sh", .arguments = {"sh", "-c", script}};
}

std::string output_of(spawn_options options) {
  auto pipe = make_pipe();
  options.descriptors.emplace_back(1, pipe.write.get());
  const child started = spawn(options);
  pipe.write.reset();
  std::string text = read_to_end(pipe.read.get());
  EXPECT_EQ(reap(started.pid).exit_code, 0);
  return text;
}

TEST_F(Spawn, ReportsHowAProcessEnded) {
  auto input = make_pipe();
  auto options = shell("read line; exit 3");
  options.descriptors = {{0, input.read.get()}};
  const child started = spawn(options);
  EXPECT_FALSE(try_reap(started.pid));
  EXPECT_FALSE(readable(started.exit_watch.get(), 0));
  input.write.reset();
  ASSERT_TRUE(readable(started.exit_watch.get()));
  const auto status = try_reap(started.pid).value_or(exit_status{});
  EXPECT_EQ(describe(status), "exit status 3");
  EXPECT_GT(status.peak_resident_bytes, 0U);
  expect_failure([&] { try_reap(started.pid); }, ECHILD, "cannot reap");
  EXPECT_EQ(describe(reap(spawn(shell("kill -KILL $$")).pid)), "signal 9 (SIGKILL)");
}

TEST_F(Spawn, GivesExactlyTheEnvironmentAndDirectory) {
  std::vector<std::string> environment{"AB=0", "A=1"};
  set_variable(environment, "A", "2", false);
  set_variable(environment, "B", "3", false);
  set_variable(environment, "B", "4", true);
  EXPECT_EQ(output_of({.program = "env", .environment = environment}), "AB=0\nA=1\nB=4\n");
  EXPECT_EQ(output_of({.program = "pwd", .directory = "/proc"}), "/proc\n");
}

TEST_F(Spawn, SearchesTheChildsPathAndRunsPlainScripts) {
  put("first/tool", "echo wrong", 0600);
  put("second/tool", "echo \"$1\"", 0700);
  spawn_options options{.program = "tool",
                        .arguments = {"tool", "a b"},
                        .environment = {"PATH=missing:first:second"},
                        .directory = folder()};
  EXPECT_EQ(output_of(options), "a b\n");
  options.environment = {"PATH=first"};
  expect_failure([&] { spawn(options); }, EACCES, "'tool'");
}

TEST_F(Spawn, NamesWhatCouldNotBeRunAndLeavesNoChild) {
  expect_failure([] { spawn({.program = "roost-absent"}); }, ENOENT, "run 'roost-absent'");
  expect_failure([&] { spawn({.program = folder() / "x"}); }, ENOENT, "cannot run");
  expect_failure([&] { spawn({.program = "/bin/sh", .directory = folder() / "x"}); }, ENOENT,
                 "cannot enter the directory");
  expect_failure([] { spawn(shell(std::string{"a\0b", 3})); }, EINVAL, "NUL");
  EXPECT_FALSE(has_children());
}

TEST_F(Spawn, SwapsKeepsAndClosesDescriptors) {
  const auto a = open_file(folder() / "a", O_CREAT | O_WRONLY);
  const auto b = open_file(folder() / "b", O_CREAT | O_WRONLY);
  const descriptor leaky{::dup(a.get())};
  const auto c = open_file(folder() / "c", O_CREAT | O_WRONLY);
  const descriptor high{::fcntl(a.get(), F_DUPFD, 100)};
  std::string script = "cd /proc/$$/fd; for n in";
  for (const int number : {a.get(), b.get(), c.get(), leaky.get(), high.get(), 0, 2})
    script += " " + std::to_string(number);
  auto options = shell(script + "; do basename \"$(readlink $n || echo closed)\"; done");
  options.descriptors = {{a.get(), b.get()}, {b.get(), a.get()}, {c.get(), c.get()}};
  EXPECT_EQ(output_of(options), "b\na\nc\nclosed\nclosed\nnull\nnull\n");
}

TEST_F(Spawn, ResetsSignalsAndCanStartASession) {
  const pid_t pid = fork_to([] {
    ::signal(SIGTERM, SIG_IGN);
    const auto blocked = make_signal_descriptor({SIGTERM});
    const child started =
        spawn({.program = "sleep", .arguments = {"sleep", "60"}, .new_session = true});
    const bool leads = ::getsid(started.pid) == started.pid;
    ::kill(started.pid, SIGTERM);
    ::_exit(leads && reap(started.pid).signal == SIGTERM ? 0 : 1);
  });
  EXPECT_EQ(reap(pid).exit_code, 0);
}

TEST_F(ProcessTree, FindsChildrenOfAnyThreadWhateverTheirName) {
  EXPECT_FALSE(has_children());
  const pid_t root = fork_to([&] {
    std::thread{[&] {
      fork_to([&] {
        set_process_name("a) S 1 (b\n");
        fork_to(linger);
        report();
        linger();
      });
      linger();
    }}.join();
  });
  await_reports();
  EXPECT_TRUE(has_children());
  EXPECT_THAT(children_of(::getpid()), ElementsAre(root));
  const auto descendants = descendants_of(root);
  ASSERT_EQ(descendants.size(), 2U);
  EXPECT_THAT(children_of(root), ElementsAre(descendants[0]));
  EXPECT_THAT(children_of(descendants[0]), ElementsAre(descendants[1]));
}

TEST_F(ProcessTree, KillAndSweepEndAStubbornTreeAndSpareItsNeighbour) {
  const auto stubborn = [&] {
    ::signal(SIGTERM, SIG_IGN);
    fork_to([&] {
      ::setsid();
      fork_to(linger);
      report();
      linger();
    });
    linger();
  };
  const pid_t victim = fork_to(stubborn);
  const std::array spared{fork_to(stubborn)};
  await_reports(2);
  std::vector<descriptor> watches;
  for (const pid_t pid : descendants_of(victim))
    watches.push_back(watch_process(pid));
  ASSERT_EQ(watches.size(), 2U);

  kill_tree(victim);
  EXPECT_EQ(reap(victim).signal, SIGKILL);
  ASSERT_TRUE(eventually([&] { return sweep_children(spared, trackers::killed); }));
  for (const auto& watch : watches)
    EXPECT_TRUE(readable(watch.get(), 0));
  EXPECT_FALSE(try_reap(spared[0]));
  EXPECT_EQ(descendants_of(::getpid()).size(), 3U);
}

TEST_F(ProcessTree, SweepingCatchesAProcessThatKeepsMovingToANewId) {
  for (const bool new_sessions : {false, true}) {
    fork_to([&] {
      for (int hops = 0; hops < 5000; ++hops) {
        if (hops == 20)
          report();
        if (new_sessions)
          ::setsid();
        if (::fork() != 0)
          return;
      }
      put("escaped", "");
    });
    await_reports();
    kill_descendants();
    EXPECT_FALSE(has_children());
    EXPECT_THAT(descendants_of(::getpid()), IsEmpty());
    EXPECT_FALSE(read_file(folder() / "escaped"));
  }
}

} // namespace
} // namespace roost::os
