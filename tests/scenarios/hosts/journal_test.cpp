// A scheduler with --state dies, and another takes its place.

#include "actors/os/files.hpp"
#include "tests/scenarios/hosts/tasks.hpp"
#include "tests/scenarios/support/processes.hpp"

#include <roost/wait.hpp>

#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <random>
#include <set>
#include <unistd.h>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace std::chrono_literals;
using namespace testing;

class Journal : public Test {
protected:
  explicit Journal(std::chrono::seconds liveness = 30s)
      : lab{{.liveness = liveness, .flags = {"--state", folder / "state"}}} {}

  void kill() {
    lab.scheduler().signal(SIGKILL);
    lab.scheduler().await_exit();
  }
  void restart() {
    kill();
    lab.restart_scheduler();
  }
  [[nodiscard]] std::string file() const { return folder / "state/journal"; }
  [[nodiscard]] std::string bytes() const { return os::read_file(file()).value_or(""); }

  scratch_folder folder;
  cluster lab;
};

class ImpatientJournal : public Journal {
protected:
  ImpatientJournal() : Journal{short_liveness} {}
};

long add_noted(long number, long left, long right, const std::string& file) {
  append_line(file, std::to_string(number));
  return left + right;
}
ROOST_TASK(add_noted);

TEST_F(Journal, TenThousandTasksRunOnceThroughKillsAndTornTails) {
  lab.add("a");
  lab.add("b");
  const auto runs = folder / "runs";
  std::vector<future<long>> tree;
  for (long i = 0; i < 5000; ++i)
    tree.push_back(lab.user().submit(add_noted, i, i, 0, runs));
  std::mt19937 random{std::random_device{}()};
  for (std::size_t i = 0; tree.size() < 9999; i += 2) {
    const auto number = static_cast<long>(tree.size());
    tree.push_back(lab.user().submit(add_noted, number, tree[i], tree[i + 1], runs));
    if (number % 800 != 0)
      continue;
    // Some of the work has ended, some runs, and the rest is on its way to the scheduler.
    ASSERT_TRUE(tree[tree.size() - 1 - random() % 3000].wait(patience));
    for (int extra = 0; extra < 100; ++extra)
      static_cast<void>(lab.user().submit(noted, -1, "/dev/null"));
    kill();
    const auto whole = bytes();
    const auto last = whole.rfind("CMT1");
    if (number % 1600 == 0 && last > 32)
      std::filesystem::resize_file(file(), last + random() % (whole.size() - last));
    else
      std::ofstream{file(), std::ios::app} << whole.substr(last, random() % 24);
    lab.restart_scheduler();
  }
  EXPECT_EQ(value_of(tree.back()), 4999L * 5000 / 2);
  const auto lines = lines_of(runs);
  EXPECT_EQ(lines.size(), 9999U);
  EXPECT_EQ(std::set(lines.begin(), lines.end()).size(), 9999U);
}

struct tally {
  long add(long amount) { return total += amount; }
  long total = 0;
};
ROOST_ACTOR(tally, add);

int sum_ranks(gang_member& member, const std::string& runs, const std::string& gate) {
  held(runs, gate);
  std::array rank{member.rank()};
  member.allreduce(rank);
  return rank[0];
}
ROOST_TASK(sum_ranks);

std::string await_child(const std::string& runs, const std::string& gate) {
  return client::current().submit(held, runs, gate).get();
}
ROOST_TASK(await_child);

TEST_F(Journal, AdoptsTasksActorsGangsAndObjects) {
  lab.add("a", {.workers = 2});
  lab.add("b");
  lab.add("c", {.flags = {"--relay-only"}});
  const auto& user = lab.user();
  const auto runs = folder / "runs";
  const auto gate = folder / "gate";
  const auto put = user.put(make(3, stored_size));
  const auto made = lab.on("c").submit(make, 4UL, stored_size);
  const auto actor = lab.on("c").spawn<tally>();
  const auto named = user.options({.name = "kept"}).spawn<tally>();
  ASSERT_EQ(value_of(actor.call(&tally::add, 1)) + value_of(named.call(&tally::add, 1)), 2);
  ASSERT_TRUE(made.wait(patience));
  const auto gang = user.options({.workers = {"a", "b"}})
                        .gang({.size = 2, .per_host = true}, sum_ranks, runs, gate);
  const auto parent = user.submit(await_child, runs, gate);
  await_run(runs, 3);

  kill();
  const auto meanwhile = actor.call(&tally::add, 1);
  const auto joined = lab.on("a").submit(join, put, made);
  lab.restart_scheduler();
  EXPECT_EQ(value_of(meanwhile), 2);
  EXPECT_EQ(lab.status().hosts.size(), 3U);
  restart();
  open_gate(gate);

  EXPECT_THAT(gang.get(patience), ElementsAre(1, 1));
  EXPECT_THAT(value_of(parent), Not(IsEmpty()));
  EXPECT_EQ(seed_of(value_of(joined)), 7);
  EXPECT_EQ(value_of(lab.connect().lookup<tally>("kept").call(&tally::add, 1)), 2);
  EXPECT_EQ(scenario::runs(runs), 3U);
  EXPECT_EQ(made.usage().attempts, 1U);
}

TEST_F(Journal, ACommandsOutputArrivesWholeAndOnce) {
  lab.add("a");
  std::mutex mutex;
  std::string printed;
  const auto done = lab.user().run({{"seq", "3000000"}}, [&](const task_output& piece) {
    const std::lock_guard held{mutex};
    printed += piece.bytes;
  });
  ASSERT_TRUE(eventually([&] {
    const std::lock_guard held{mutex};
    return !printed.empty();
  }));
  restart();
  value_of(done);
  EXPECT_TRUE(printed == run_program({"seq", "3000000"}).out);
}

TEST_F(Journal, ASchedulerThatIsStoppedCanBeReplacedToo) {
  lab.add("a");
  const auto running = lab.user().submit(held, folder / "runs", folder / "gate");
  await_run(folder / "runs");
  lab.scheduler().signal(SIGTERM);
  EXPECT_EQ(lab.scheduler().await_exit().exit_code, 0);
  open_gate(folder / "gate");
  lab.restart_scheduler();
  EXPECT_EQ(value_of(running), "a/0");
  EXPECT_EQ(runs(folder / "runs"), 1U);
}

TEST_F(Journal, AClusterThatWasShutDownStartsAgainWithoutItsClientsWork) {
  const auto waiting = lab.user().submit(where);
  lab.user().shutdown();
  EXPECT_EQ(lab.scheduler().await_exit().exit_code, 0);
  lab.start_scheduler();
  EXPECT_EQ(lab.status().queued, 0U);
}

TEST_F(ImpatientJournal, WhatAHostThatStaysAwayHadIsDoneAgain) {
  auto& a = lab.add("a");
  const auto made = lab.user().submit(make, 5UL, stored_size);
  ASSERT_TRUE(made.wait(patience));
  const auto running = lab.user().submit(held, folder / "runs", folder / "gate");
  await_run(folder / "runs");
  kill();
  a.kill();
  open_gate(folder / "gate");
  lab.restart_scheduler();
  lab.add("b");
  EXPECT_EQ(value_of(running), "b/0");
  EXPECT_EQ(seed_of(value_of(made)), 5);
}

TEST_F(Journal, ANewClientIsToldWhyItWaitsForARecovery) {
  auto& a = lab.add("a");
  kill();
  a.kill();
  lab.restart_scheduler();
  const child_program status{{ROOST_PROGRAM, "status", "--cluster", lab.file()}};
  EXPECT_TRUE(eventually([&] { return occurrences(status.err(), "does not serve yet") > 0; }));
}

TEST_F(ImpatientJournal, ClientsGetSchedulerLostIfNoneComesOrItHasNoJournal) {
  const auto waits = client::connect(lab.file(), {.patience = 3s});
  const auto first = waits.submit(where);
  const auto second = lab.user().submit(where);
  static_cast<void>(lab.status());
  kill();
  EXPECT_THAT(error_of<scheduler_lost>(first).reason, HasSubstr("it has not come back"));
  std::filesystem::remove_all(folder / "state");
  lab.restart_scheduler();
  EXPECT_THAT(error_of<scheduler_lost>(second).reason, HasSubstr("does not know"));
}

TEST_F(Journal, TwoSchedulersCannotShareADirectory) {
  const auto second =
      run_roost({"scheduler", "--cluster", folder / "other.json", "--state", folder / "state"});
  EXPECT_EQ(second.status, 2);
  EXPECT_THAT(second.err, HasSubstr("another scheduler keeps its state in"));
}

TEST_F(Journal, DamageInTheMiddleIsNamedAndLeftAsItIs) {
  for (int i = 0; i < 3; ++i)
    static_cast<void>(lab.status());
  kill();
  auto damaged = bytes();
  damaged[damaged.find("CMT1", 40) + 30] ^= 1;
  std::ofstream{file()} << damaged;
  const auto refused = lab.roost("scheduler", {"--state", folder / "state"});
  EXPECT_THAT(refused.err, AllOf(HasSubstr("storage_failed"), HasSubstr("is damaged at byte 56")));
  EXPECT_EQ(bytes(), damaged);
}

TEST(JournalDisk, ThatIsFullOrReadOnlyEndsTheSchedulerClearlyAndLosesNothing) {
  if (!has_namespaces())
    GTEST_SKIP() << "a small disk needs a mount namespace";
  const scratch_folder folder;
  const std::string script = R"(
    mkdir disk && mount -t tmpfs -o size=1m disk disk
    serve() { "$0" scheduler --cluster cluster.json --state disk/state; echo "ended $?" >&2; }
    serve
    mount -o remount,ro disk && serve
    mount -o remount,rw,size=64m disk && serve)";
  const child_program head{{"unshare", "--mount", "sh", "-c", script, ROOST_PROGRAM},
                           {.directory = folder.path()}};
  const auto user = client::connect(folder / "cluster.json");
  std::vector<future<blob>> values;
  for (std::uint64_t seed = 0; seed < 100; ++seed)
    values.push_back(user.put(make(seed, 50'000)));
  const child_program nanny{{ROOST_PROGRAM, "nanny", "--cluster", folder / "cluster.json"}};
  for (std::uint64_t seed = 0; seed < values.size(); ++seed)
    EXPECT_EQ(value_of(user.submit(seed_of, values[seed])), seed);
  EXPECT_THAT(head.err(), AllOf(HasSubstr("No space left on device"),
                                HasSubstr("cannot keep the state in disk/state: Read-only")));
  EXPECT_EQ(occurrences(head.err(), "ended 3"), 2U);
}

TEST_F(Journal, StaysInProportionToLiveWork) {
  lab.add("a");
  for (int round = 0; round < 20; ++round)
    for (const auto& each : lab.user().map(make, numbers(100), 50'000UL))
      value_of(each);
  EXPECT_LT(std::filesystem::file_size(file()), 64_MiB); // 200 MB have gone through it.
  static_cast<void>(lab.status());
  restart();
  EXPECT_LT(std::filesystem::file_size(file()), 8_MiB);
}

std::size_t descriptors_of(pid_t pid) {
  return entries_of("/proc/" + std::to_string(pid) + "/fd").size();
}

using SlowJournal = Journal;

/// ROOST_SOAK=10m runs it for longer.
TEST_F(SlowJournal, ASoakWithKillsAndResetsLosesAndLeaksNothing) {
  auto& a = lab.add("a", {.workers = 2, .link = fault_options{}});
  auto& b = lab.add("b", {.workers = 2, .link = fault_options{}});
  const auto round = [&](const std::function<void()>& fault) {
    std::vector<future<blob>> leaves;
    for (std::uint64_t seed = 0; seed < 64; ++seed)
      leaves.push_back(lab.user().submit(make, seed, stored_size));
    const auto small = lab.user().map(noted, numbers(500), "/dev/null");
    const auto sum =
        reduce(leaves, [&](auto& x, auto& y) { return lab.user().submit(join, x, y); });
    fault();
    ASSERT_EQ(seed_of(value_of(sum)), 63 * 64 / 2);
    ASSERT_EQ(lab.user().gather(small, patience), numbers(500));
  };
  const auto footprint = [&] {
    EXPECT_TRUE(eventually([&] { return a.status().objects + b.status().objects == 0; }));
    std::array<std::uint64_t, 3> sum{};
    for (const auto pid : {lab.scheduler().pid(), a.nanny().pid(), b.nanny().pid()}) {
      sum[0] += memory_figure(pid, "RssAnon");
      sum[1] += descriptors_of(pid);
      sum[2] += descendants_of(pid).size();
    }
    return sum;
  };
  // Every direct route is dialled at its first use, and then stays.
  for (const auto& [from, to] : {std::pair{"a", "b"}, {"b", "a"}}) {
    const auto made = lab.on(from).submit(make, 1UL, stored_size);
    value_of(made);
    value_of(lab.on(to).submit(seed_of, made));
  }
  for (int i = 0; i < 5; ++i)
    round([] {});
  const auto before = footprint();

  std::mt19937 random{std::random_device{}()};
  const auto end =
      std::chrono::steady_clock::now() + parse_time(variable("ROOST_SOAK").value_or("1m")).value();
  int rounds = 0;
  for (; std::chrono::steady_clock::now() < end && !HasFatalFailure(); ++rounds)
    round([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds{random() % 30});
      auto& victim = random() % 2 == 0 ? a : b;
      const auto workers = descendants_of(victim.nanny().pid());
      if (const auto what = random() % 3; what == 0)
        restart();
      else if (what == 1)
        victim.link().reset_all();
      else if (!workers.empty())
        ::kill(workers[random() % workers.size()], SIGKILL);
    });
  round([] {});
  const auto after = footprint();
  std::cout << rounds << " rounds; bytes, descriptors and workers went from "
            << PrintToString(before) << " to " << PrintToString(after) << '\n';
  EXPECT_LT(after[0], before[0] + 24_MiB);
  EXPECT_TRUE(
      eventually([&] { return footprint()[1] <= before[1] && footprint()[2] <= before[2]; }));
}

} // namespace
} // namespace roost::scenario
