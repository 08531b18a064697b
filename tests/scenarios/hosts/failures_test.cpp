// Connections that break, and hosts that die, freeze, are cut off or leave.

#include "tests/scenarios/hosts/tasks.hpp"
#include "tests/scenarios/support/processes.hpp"

#include <gmock/gmock.h>

#include <csignal>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;
using steady = std::chrono::steady_clock;

/// Its first run waits for the gate `first`, and later ones for `later`. It gives its run's number.
std::size_t numbered_run(const std::string& run_file, const std::string& first,
                         const std::string& later) {
  const auto number = note_run(run_file);
  pass_gate(number == 1 ? first : later);
  append_line(run_file + ".done", "");
  return number;
}
ROOST_TASK(numbered_run);

/// Leaves from the 2,500th on wait for the gate.
blob leaf(long number, const std::string& gate) {
  if (number >= 2500)
    pass_gate(gate);
  return make(number, stored_size);
}
ROOST_TASK(leaf);

blob noted_make(std::uint64_t seed, const std::string& run_file) {
  note_run(run_file);
  return make(seed, stored_size);
}
ROOST_TASK(noted_make);

void spin(double time_seconds) {
  for (const auto start = steady::now(); steady::now() - start < seconds{time_seconds};) {
  }
}
ROOST_TASK(spin);

client preferring(cluster& lab, const std::string& worker) {
  return lab.user().options({.workers = {worker}, .allow_other_workers = true});
}

TEST(Resets, AtRandomUnderLoadRunEveryTaskOnceAndRestartNoWorker) {
  cluster lab;
  auto& a = lab.add("a", {.link = fault_options{.seed = 1}});
  auto& b = lab.add("b", {.link = fault_options{.seed = 2}});
  fault_proxy link{{.target = lab.address(), .seed = 3}};
  const auto client = client::connect(lab.file_with({link.address()}));
  const auto resets = [&] {
    return std::array{a.link().counts().resets, b.link().counts().resets, link.counts().resets};
  };
  for (const auto* name : {"a", "b"})
    value_of(client.options({.workers = {name}}).submit(where));
  const auto workers = std::pair{descendants_of(a.nanny().pid()), descendants_of(b.nanny().pid())};
  // Only now, since under the sanitizers this program is too large to send through so many.
  for (auto* each : {&a.link(), &b.link(), &link})
    each->set_resets(200_KiB);

  std::size_t total = 0;
  for (std::size_t each = 0; each < 3; ++each)
    for (; resets()[each] < 10; total += 2000)
      ASSERT_EQ(client.gather(client.map(noted, numbers(2000), lab / "runs"), patience),
                numbers(2000));

  EXPECT_EQ(runs(lab / "runs"), total);
  EXPECT_EQ(lab.status().finished, total + 2);
  EXPECT_EQ(lab.status().failed, 0);
  EXPECT_EQ(std::pair(descendants_of(a.nanny().pid()), descendants_of(b.nanny().pid())), workers);
  EXPECT_THAT(lab.scheduler().err(), Not(HasSubstr("nanny.left")));
}

TEST(Resets, MakeATransferResendOnlyWhatWasMissing) {
  cluster lab;
  lab.add("a", {.flags = {"--relay-only"}});
  auto& b = lab.add("b", {.link = fault_options{.reset_every_bytes = 4_MiB}});
  value_of(lab.on("b").submit(where));
  const auto before = b.link().counts();

  const auto object = lab.on("a").submit(make, 7UL, 64_MiB);
  EXPECT_EQ(value_of(lab.on("b").submit(seed_of, object)), 7);

  // No connection carries more than 8 MiB, so a transfer that began again would never end.
  const auto after = b.link().counts();
  EXPECT_GE(after.resets - before.resets, 8);
  EXPECT_THAT(after.bytes_from_target - before.bytes_from_target, AllOf(Gt(64_MiB), Lt(96_MiB)));
}

TEST(Restart, ReplacesAFrozenNannyAtOnceAndFencesItWhenItWakes) {
  cluster lab{{.liveness = 10 * patience}};
  auto& a = lab.add("a");
  a.keep_address();
  const auto task = lab.user().submit(numbered_run, lab / "runs", lab / "first", lab / "later");
  const auto old_worker = await_run(lab / "runs");
  auto& old_nanny = a.nanny();
  a.freeze();
  open_gate(lab / "first");
  ASSERT_TRUE(eventually([&] { return runs(lab / "runs.done") == 1; }));

  a.start();
  await_run(lab / "runs", 2);
  old_nanny.signal(SIGCONT);

  EXPECT_EQ(old_nanny.await_exit().exit_code, 3);
  EXPECT_THAT(old_nanny.err(), HasSubstr("another nanny has started under the name 'a'"));
  EXPECT_FALSE(is_running(old_worker));
  EXPECT_FALSE(task.done()) << "the late result counts";
  open_gate(lab / "later");
  EXPECT_EQ(value_of(task), 2);
  EXPECT_THAT(lab.status().hosts, SizeIs(1));
  EXPECT_EQ(lab.status().finished, 1);
}

TEST(Restart, AfterAKillIsAcceptedAtOnceAtTheSameAddress) {
  cluster lab{{.liveness = 10 * patience}};
  auto& a = lab.add("a");
  const auto addresses = a.status().addresses;
  a.keep_address();
  const auto object = lab.user().submit(noted_make, 7UL, lab / "runs");
  ASSERT_FALSE(object.error(patience));
  a.kill();

  a.start();

  EXPECT_EQ(value_of(lab.user().submit(seed_of, object)), 7);
  EXPECT_EQ(runs(lab / "runs"), 2);
  EXPECT_EQ(a.status().addresses, addresses);
}

TEST(Restart, FencesANannyThatWasGivenUpBeforeItsSuccessorCame) {
  cluster lab{{.liveness = short_liveness}};
  auto& a = lab.add("a");
  auto& old_nanny = a.nanny();
  a.freeze();
  ASSERT_TRUE(eventually([&] { return !a.is_listed(); }));
  a.start();
  const auto successor = a.status().addresses;

  old_nanny.signal(SIGCONT);

  EXPECT_EQ(old_nanny.await_exit().exit_code, 3);
  EXPECT_EQ(a.status().addresses, successor);
  EXPECT_EQ(value_of(lab.user().submit(where)), "a/0");
}

void lose_one_of_three_hosts_in_a_graph(void (host::*fault)()) {
  cluster lab{{.liveness = short_liveness}};
  lab.add("a");
  lab.add("b");
  auto& victim = lab.add("c");
  const auto& client = lab.user();
  const auto first = preferring(lab, "c").submit(make, 5000UL, stored_size);
  ASSERT_THAT(client.who_has(first), ElementsAre("c/0"));
  auto leaves = client.map(leaf, numbers(5000), lab / "gate");
  leaves.push_back(first);
  const auto sum = reduce(std::move(leaves), [&](const auto& left, const auto& right) {
    return client.submit(join, left, right);
  });
  ASSERT_TRUE(eventually([&] { return lab.status().finished >= 2500; }));

  (victim.*fault)();
  open_gate(lab / "gate");

  EXPECT_EQ(seed_of(value_of(sum)), 5000 * 5001 / 2);
  EXPECT_THAT(lab.status().hosts, SizeIs(2));
  EXPECT_EQ(lab.status().failed, 0);
}

TEST(HostLoss, ByAKillInTheMiddleOfTenThousandTasksLeavesTheAnswerRight) {
  lose_one_of_three_hosts_in_a_graph(&host::kill);
}

TEST(HostLoss, ByAPartitionInTheMiddleOfTenThousandTasksLeavesTheAnswerRight) {
  lose_one_of_three_hosts_in_a_graph(&host::partition);
}

TEST(HostLoss, OfAStoppedNannyIsNoticedAfterOneTimeoutAndItsTaskRunsElsewhere) {
  cluster lab{{.liveness = short_liveness}};
  auto& a = lab.add("a");
  const auto task = lab.user().submit(held, lab / "runs", lab / "gate");
  await_run(lab / "runs");
  lab.add("b");

  a.freeze();
  const auto start = steady::now();
  ASSERT_TRUE(eventually([&] { return !a.is_listed(); }));

  // The second timeout is slack for a busy machine; the log has the scheduler's own figure.
  EXPECT_LT(steady::now() - start, 2 * short_liveness);
  EXPECT_THAT(lab.scheduler().err(), ContainsRegex("nanny.left name=a .* silent for 2s"));
  open_gate(lab / "gate");
  EXPECT_EQ(value_of(task), "b/0");
  EXPECT_THAT(lab.user().explain(task).history, ElementsAre("attempt 1 on a/0: host_lost"));
}

TEST(HostLoss, EndsWithTheNannyRejoiningEmptyOnceTheNetworkHeals) {
  cluster lab{{.liveness = short_liveness}};
  auto& a = lab.add("a");
  const auto object = lab.user().submit(noted_make, 7UL, lab / "runs");
  const auto old_worker = await_run(lab / "runs");
  ASSERT_THAT(lab.user().who_has(object), ElementsAre("a/0"));

  a.partition();
  ASSERT_TRUE(logs(a.nanny(), "nanny.rejoining name=a: the scheduler was silent for 2s"));
  ASSERT_TRUE(eventually([&] { return !a.is_listed(); }));
  EXPECT_FALSE(is_running(old_worker));
  EXPECT_EQ(store_bytes(a.nanny().pid()), 0);
  a.heal();

  EXPECT_EQ(value_of(lab.user().submit(seed_of, object)), 7);
  EXPECT_EQ(runs(lab / "runs"), 2);
}

TEST(HostLoss, RecomputesWhatHasNoCopyAndLosesOnlyWhatWasPut) {
  cluster lab{{.liveness = short_liveness}};
  auto& a = lab.add("a");
  const auto& client = lab.user();
  const auto put = client.put(make(1, stored_size));
  const auto copied_put = client.put(make(2, stored_size));
  const auto copied = client.submit(noted_make, 3UL, lab / "copied");
  // Its inputs are freed, so they have to be computed again too.
  const auto derived = client.submit(join, client.submit(noted_make, 4UL, lab / "inputs"),
                                     client.submit(noted_make, 5UL, lab / "inputs"));
  for (const auto& each : {put, copied_put, copied, derived})
    ASSERT_THAT(client.who_has(each), ElementsAre("a/0"));
  lab.add("b");
  ASSERT_EQ(seed_of(value_of(lab.on("b").submit(join, copied_put, copied))), 5);

  a.kill();

  EXPECT_EQ(seed_of(value_of(derived)), 9);
  EXPECT_EQ(runs(lab / "inputs"), 4);
  EXPECT_THAT(client.explain(derived).history, ElementsAre(HasSubstr("nanny 'a' was lost")));
  EXPECT_EQ(seed_of(value_of(copied_put)), 2);
  EXPECT_EQ(seed_of(value_of(copied)), 3);
  EXPECT_EQ(runs(lab / "copied"), 1);
  EXPECT_THAT(thrown_by<data_lost>([&] { return value_of(put); }).reason,
              AllOf(HasSubstr("nanny 'a' was lost"), HasSubstr("it was put")));
  EXPECT_TRUE(error_of<dependency_failed>(client.submit(seed_of, put)).cause.is<data_lost>());
}

TEST(HostLoss, PastTheLineageLimitIsDataLost) {
  cluster lab{{.liveness = short_liveness, .flags = {"--lineage", "1B"}}};
  auto& a = lab.add("a");
  const auto object = lab.user().submit(make, 7UL, stored_size);
  ASSERT_FALSE(object.error(patience));
  a.kill();
  EXPECT_THAT(thrown_by<data_lost>([&] { return value_of(object); }).reason,
              HasSubstr("lineage limit"));
}

TEST(ClientLoss, CancelsItsTasks) {
  cluster lab{{.liveness = short_liveness}};
  lab.add("a");
  const child_program client{{ROOST_PROGRAM, "run", "--cluster", lab.file(), "--", "sh", "-c",
                              R"(echo $$ >"$1"; exec sleep 120)", "sh", lab / "runs"}};
  const auto command = await_run(lab / "runs");
  client.signal(SIGKILL);
  EXPECT_EQ(value_of(lab.user().submit(where)), "a/0");
  EXPECT_FALSE(is_running(command));
}

TEST(SchedulerLoss, FailsTheClientsWorkAndItsNanniesJoinTheNextScheduler) {
  cluster lab{{.liveness = short_liveness, .start_scheduler = false}};
  lab.add_without_waiting("a");
  lab.start_scheduler();
  const auto client = lab.connect();
  const auto task = client.submit(held, lab / "runs", lab / "gate");
  const auto worker = await_run(lab / "runs");

  lab.scheduler().signal(SIGKILL);

  error_of<scheduler_lost>(task);
  lab.start_scheduler();
  EXPECT_EQ(value_of(lab.user().submit(where)), "a/0");
  EXPECT_FALSE(is_running(worker));
}

TEST(Drain, HandsOverObjectsAndLetsARunningTaskFinish) {
  cluster lab;
  auto& a = lab.add("a", {.flags = {"--drain-grace", "10m"}});
  const auto& client = lab.user();
  const auto put = client.put(make(1, 8_MiB));
  const auto made = client.submit(noted_make, 2UL, lab / "made");
  ASSERT_THAT(client.who_has(put), ElementsAre("a/0"));
  ASSERT_THAT(client.who_has(made), ElementsAre("a/0"));
  const auto task = client.submit(held, lab / "runs", lab / "gate");
  await_run(lab / "runs");
  lab.add("b");

  a.drain();
  ASSERT_TRUE(eventually([&] { return a.status().draining; }));
  EXPECT_EQ(value_of(preferring(lab, "a").submit(where)), "b/0");
  open_gate(lab / "gate");

  EXPECT_EQ(a.nanny().await_exit().exit_code, 0);
  EXPECT_EQ(value_of(task), "a/0");
  EXPECT_EQ(seed_of(value_of(put)), 1);
  EXPECT_EQ(seed_of(value_of(made)), 2);
  EXPECT_EQ(runs(lab / "made"), 1);
  EXPECT_THAT(lab.scheduler().err(), HasSubstr("drained"));
}

TEST(Drain, ChargesATaskNothingHoweverOftenItIsMoved) {
  cluster lab;
  const auto task = lab.user().submit(held, lab / "runs", lab / "gate");
  // One more than the free reruns that a lost host gets.
  for (std::size_t run = 1; run <= 4; ++run) {
    auto& passing = lab.add("n" + std::to_string(run), {.flags = {"--drain-grace", "10ms"}});
    await_run(lab / "runs", run);
    passing.drain();
    ASSERT_EQ(passing.nanny().await_exit().exit_code, 0);
  }
  open_gate(lab / "gate");
  lab.add("last");
  EXPECT_EQ(value_of(task), "last/0");
  EXPECT_EQ(task.usage().attempts, 1);
  EXPECT_EQ(task.usage().runs, 5);
  EXPECT_EQ(lab.status().failed, 0);
}

TEST(SlowLiveness, SparesATaskThatSpinsForTenTimeouts) {
  cluster lab{{.liveness = short_liveness}};
  lab.add("a");
  const auto task = lab.user().submit(spin, 10.0 * short_liveness.count());
  value_of(task);
  EXPECT_EQ(task.usage().attempts, 1);
  EXPECT_THAT(lab.scheduler().err(), Not(HasSubstr("nanny.left")));
}

TEST(SlowLiveness, SparesATransferThatTakesTwentyTimeouts) {
  constexpr std::uint64_t rate = 100'000; // One chunk takes longer than the timeout.
  cluster lab{{.liveness = short_liveness}};
  lab.add("a", {.flags = {"--relay-only"}});
  auto& b = lab.add("b", {.link = fault_options{}});
  value_of(lab.on("b").submit(where));
  b.link().set_rate(rate);
  const auto start = steady::now();

  const auto object = lab.on("a").submit(make, 7UL, 21 * short_liveness.count() * rate);
  const auto task = lab.on("b").submit(seed_of, object);

  EXPECT_EQ(task.get(3 * patience), 7);
  EXPECT_GE(steady::now() - start, 20 * short_liveness);
  EXPECT_EQ(task.usage().attempts, 1);
  EXPECT_THAT(lab.scheduler().err(), Not(HasSubstr("nanny.left")));
}

} // namespace
} // namespace roost::scenario
