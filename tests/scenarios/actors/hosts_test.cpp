// Actors on many hosts: routes, resets, lost and leaving hosts, and other clients.

#include "actors/os/descriptor.hpp"
#include "tests/scenarios/actors/counter.hpp"

#include <gmock/gmock.h>

#include <future>

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;

/// Takes numbered calls from two callers.
struct ledger {
  /// Throws unless it is that caller's next one. Gives how many it has taken from both.
  long enter(std::size_t caller, long number) {
    if (number != next.at(caller))
      throw std::logic_error{std::to_string(number) + " came for " + std::to_string(next[caller])};
    ++next[caller];
    return count();
  }
  [[nodiscard]] long count() const { return next[0] + next[1]; }
  std::array<long, 2> next{};
};
ROOST_ACTOR(ledger, enter, count);

std::string hold_through(const actor<saved_counter>& which, const std::string& run_file,
                         const std::string& gate) {
  return value_of(which.call(&counter::hold, run_file, gate));
}
ROOST_TASK(hold_through);

client preferring(const client& user, const std::string& worker, const std::string& name = "") {
  return user.options({.workers = {worker}, .allow_other_workers = true, .name = name});
}

/// Resets this process's connections to the address's port, and counts them. A nanny tells callers
/// its own address, so no proxy can stand in their way.
std::uint64_t reset_connections_to(const std::string& address) {
  const auto port = std::stoi(address.substr(address.rfind(':') + 1));
  std::uint64_t count = 0;
  for (const auto& number : entries_of("/proc/self/fd")) {
    const os::descriptor copy{::fcntl(std::stoi(number), F_DUPFD_CLOEXEC, 0)};
    sockaddr_in peer{};
    socklen_t size = sizeof peer;
    const sockaddr nowhere{.sa_family = AF_UNSPEC, .sa_data = {}};
    if (::getpeername(copy.get(), reinterpret_cast<sockaddr*>(&peer), &size) == 0 &&
        peer.sin_family == AF_INET && ntohs(peer.sin_port) == port &&
        ::connect(copy.get(), &nowhere, sizeof nowhere) == 0)
      ++count;
  }
  return count;
}

/// Two clients behind failing links each make 50,000 calls, and `disturb` comes after each 1,000.
void enter_a_hundred_thousand(cluster& lab, const std::function<void()>& disturb) {
  constexpr long calls_each = 50'000;
  const auto book = lab.user().options({.name = "ledger"}).spawn<ledger>();
  value_of(book.call(&ledger::count));
  const fault_proxy link{{.target = lab.address(), .reset_every_bytes = 500_KiB, .seed = 2}};
  const auto file = lab.file_with({link.address()});
  const auto caller = [&](std::size_t self) {
    const auto user = client::connect(file);
    const auto handle = user.lookup<ledger>("ledger");
    std::vector<future<long>> calls;
    for (long number = 0; number < calls_each; ++number) {
      calls.push_back(handle.call(&ledger::enter, self, number));
      if (self == 0 && number % 1000 == 999)
        disturb();
    }
    return user.gather(calls, patience);
  };
  auto second = std::async(std::launch::async, caller, 1);
  auto counts = caller(0);
  std::ranges::copy(second.get(), std::back_inserter(counts));

  std::ranges::sort(counts);
  EXPECT_EQ(std::ranges::adjacent_find(counts), counts.end());
  EXPECT_EQ(counts.back(), 2 * calls_each);
  EXPECT_EQ(value_of(book.call(&ledger::count)), 2 * calls_each);
  EXPECT_EQ(status_of(lab.user(), book).restarts, 0);
}

TEST(Resets, OfDirectConnectionsApplyEachCallOnceAndInOrder) {
  cluster lab;
  const auto address = lab.add("a").status().addresses.at(0);
  std::uint64_t resets = 0;
  enter_a_hundred_thousand(lab, [&] { resets += reset_connections_to(address); });
  EXPECT_GE(resets, 10);
}

TEST(Resets, OfRelayedConnectionsApplyEachCallOnceAndInOrder) {
  cluster lab;
  auto& a = lab.add(
      "a", {.flags = {"--relay-only"}, .link = fault_options{.reset_every_bytes = 500_KiB}});
  std::uint64_t before = 0;
  enter_a_hundred_thousand(lab, [&] { before = before != 0 ? before : a.link().counts().resets; });
  EXPECT_GE(a.link().counts().resets - before, 10);
}

TEST(Calls, GoOnWhileTheSchedulerIsFrozen) {
  cluster lab{{.liveness = 10 * patience}};
  lab.add("a");
  const auto one = lab.user().spawn<counter>();
  total_of(one);
  lab.scheduler().signal(SIGSTOP);
  for (long total = 1; total <= 1000; ++total)
    ASSERT_EQ(value_of(one.call(&counter::add, 1L)), total);
  lab.scheduler().signal(SIGCONT);
}

TEST(Calls, AreRelayedWhereThereIsNoRoute) {
  if (!has_namespaces())
    GTEST_SKIP() << no_namespaces;
  cluster lab;
  lab.add("a").lose_route_to(machine::client_address);
  const auto one = lab.user().spawn<counter>();
  for (int each = 0; each < 1000; ++each)
    one.tell(&counter::add, 1L);
  EXPECT_EQ(total_of(one), 1000);
}

TEST(Calls, GoOnThroughTheSchedulerWhenTheirRouteFails) {
  if (!has_namespaces())
    GTEST_SKIP() << no_namespaces;
  cluster lab{{.liveness = short_liveness}};
  auto& a = lab.add("a");
  const auto one = lab.user().spawn<counter>();
  total_of(one);
  a.lose_route_to(machine::client_address);
  const auto on_its_way = one.call(&counter::add, 1L);
  // Only the nanny's packets vanish, so the call runs and its answer is lost.
  error_of<host_lost>(on_its_way);
  EXPECT_EQ(total_of(one), 1);
  EXPECT_EQ(status_of(lab.user(), one).restarts, 0);
}

TEST(Calls, EndWithTheScheduler) {
  cluster lab{{.liveness = short_liveness}};
  lab.add("a");
  const auto one = lab.user().spawn<counter>();
  const auto running = one.call(&counter::hold, lab / "runs", lab / "gate");
  const auto worker = await_run(lab / "runs");
  lab.scheduler().signal(SIGKILL);
  // The client and the nanny give the scheduler up at about the same time.
  EXPECT_THAT(running.error(patience).kind(), AnyOf(scheduler_lost::kind, host_lost::kind));
  error_of<scheduler_lost>(one.call(&counter::pid));
  EXPECT_TRUE(ends(worker));
}

TEST(Placement, WaitsForAHostThatFitsAndSaysSo) {
  cluster lab;
  lab.add("a");
  const auto licensed = lab.user().options({.resources = {{"licence", 1}}});
  const auto one = licensed.spawn<counter>();
  const auto call = one.call(&counter::slot);
  EXPECT_THAT(as<wait_timed_out>(call.error(moment)).reason, HasSubstr("licence"));
  lab.add("b", {.flags = {"--resources", "licence=1"}});
  EXPECT_THAT(value_of(call), StartsWith("b"));

  const auto task = licensed.submit(where);
  EXPECT_FALSE(task.wait(moment));
  one.stop();
  EXPECT_EQ(value_of(task), "b/0");
}

/// An actor with checkpoints on host `a`, which can move to `b`.
class Move : public Test {
protected:
  void SetUp() override {
    lab.add("b");
    ASSERT_EQ(value_of(one.call(&counter::add, 5L)), 5);
    ASSERT_THAT(value_of(one.call(&counter::slot)), StartsWith("a"));
    // The scheduler has the checkpoint once it has heard something later from that nanny.
    value_of(lab.on("a").submit(where));
  }

  future<std::string> occupy(std::uint32_t retries = 0) {
    auto call = one.retrying(retries).call(&counter::hold, lab / "runs", lab / "gate");
    await_run(lab / "runs");
    return call;
  }

  [[nodiscard]] bool is_replaced() {
    return eventually([&] {
      const auto now = status_of(lab.user(), one);
      return now.state == "running" && now.worker.starts_with("b");
    });
  }

  cluster lab{{.liveness = short_liveness}};
  host& a = lab.add("a", {.flags = {"--drain-grace", "100ms"}, .link = fault_options{}});
  actor<saved_counter> one = preferring(lab.user(), "a", "tally").spawn<saved_counter>();
  actor_monitor monitor = one.monitor();
};

TEST_F(Move, FromALostHostFailsTheCallsThatWereSentAndKeepsTheRest) {
  const auto running = occupy();
  std::vector<future<long>> queued;
  for (int each = 0; each < 1000; ++each)
    queued.push_back(one.call(&counter::add, 1L));

  a.kill();

  error_of<host_lost>(running);
  as<host_lost>(next_death(monitor).cause);
  long lost = 0;
  while (queued.at(lost).error(patience).is<host_lost>())
    ++lost;
  EXPECT_LT(lost, 512);
  for (long each = lost; each < 1000; ++each)
    ASSERT_EQ(value_of(queued[each]), 5 + each - lost + 1);
  EXPECT_THAT(value_of(one.call(&counter::slot)), StartsWith("b"));
  EXPECT_EQ(runs(lab / "runs"), 1);
}

TEST_F(Move, FromALostHostRepeatsTheCallsThatAskedForItInOrder) {
  const auto running = occupy(1);
  std::vector<future<long>> queued;
  for (int each = 0; each < 1000; ++each)
    queued.push_back(one.retrying(1).call(&counter::add, 1L));
  a.kill();
  open_gate(lab / "gate");
  EXPECT_THAT(value_of(running), StartsWith("b"));
  for (long each = 0; each < 1000; ++each)
    ASSERT_EQ(value_of(queued[each]), 6 + each);
}

TEST_F(Move, FromALostHostCostsACallerOnAnotherHostOneRetry) {
  const auto task = lab.on("b").submit(hold_through, one.retrying(1), lab / "runs", lab / "gate");
  await_run(lab / "runs");
  a.kill();
  open_gate(lab / "gate");
  EXPECT_THAT(value_of(task), StartsWith("b"));
  EXPECT_EQ(runs(lab / "runs"), 2);
}

TEST_F(Move, DropsTheAnswerOfAFrozenHostThatWakes) {
  const auto running = occupy(1);
  a.freeze();
  ASSERT_TRUE(is_replaced());
  const auto old_worker = await_run(lab / "runs");
  await_run(lab / "runs", 2);
  a.thaw();
  open_gate(lab / "gate");
  EXPECT_THAT(value_of(running), StartsWith("b"));
  EXPECT_TRUE(ends(old_worker));
  EXPECT_EQ(total_of(one), 5);
}

TEST_F(Move, SilencesAPartitionedHostThatItsCallerStillReaches) {
  const auto running = occupy();
  a.link().partition();
  ASSERT_TRUE(is_replaced());
  open_gate(lab / "gate");
  error_of<host_lost>(running);
  EXPECT_THAT(value_of(one.call(&counter::slot)), StartsWith("b"));
  a.link().heal();
  ASSERT_TRUE(eventually([&] { return a.is_listed(); }));
  EXPECT_THAT(value_of(one.call(&counter::slot)), StartsWith("b"));
  EXPECT_FALSE(is_running(await_run(lab / "runs")));
}

TEST_F(Move, SilencesAPartitionedHostForACallerThatHasNotHeardOfIt) {
  fault_proxy link{{.target = lab.address()}};
  const auto other = client::connect(lab.file_with({link.address()}));
  const auto stale = other.lookup<saved_counter>("tally");
  ASSERT_EQ(total_of(stale), 5);
  a.link().partition();
  // Later than the host, so that this client still believes in its scheduler after the move.
  std::this_thread::sleep_for(std::chrono::milliseconds{short_liveness} / 2);
  link.partition();
  ASSERT_TRUE(is_replaced());
  EXPECT_THAT(stale.call(&counter::slot).error(patience).kind(),
              AnyOf(host_lost::kind, scheduler_lost::kind));
}

TEST_F(Move, FromADrainedHostLosesNoUnstartedCallAndNoState) {
  one.tell(&counter::add, 1L);
  const auto running = occupy(1);
  const auto queued = one.call(&counter::add, 1L);
  a.drain();
  EXPECT_EQ(a.nanny().await_exit().exit_code, 0);
  open_gate(lab / "gate");
  EXPECT_THAT(value_of(running), StartsWith("b"));
  EXPECT_EQ(value_of(queued), 7);
}

TEST(Drain, DoesNotCountTowardsTheRestartLimit) {
  cluster lab;
  auto& a = lab.add("a", {.flags = {"--drain-grace", "100ms"}});
  const auto one = lab.user().options({.supervision = {.restarts_max = 0}}).spawn<counter>(3L);
  total_of(one);
  lab.add("b");
  a.drain();
  EXPECT_EQ(a.nanny().await_exit().exit_code, 0);
  error_of<state_lost>(one.call(&counter::pid));
  EXPECT_EQ(total_of(one), 3);
}

TEST(Clients, TakeTheirActorsWithThemUnlessNamedOrDetached) {
  cluster lab;
  lab.add("a");
  const auto owner = lab.connect();
  const auto plain = owner.spawn<counter>();
  const auto plain_process = value_of(plain.call(&counter::pid));
  const auto detached = owner.options({.detached = true}).spawn<counter>();
  const auto detached_process = value_of(detached.call(&counter::pid));
  value_of(owner.options({.name = "tally"}).spawn<counter>().call(&counter::add, 4L));

  owner.close();

  EXPECT_TRUE(ends(plain_process));
  EXPECT_EQ(total_of(lab.user().lookup<counter>("tally")), 4);
  EXPECT_TRUE(is_running(detached_process));
  thrown_by<invalid_request>(
      [&] { return lab.user().options({.name = "tally"}).spawn<counter>(); });
}

TEST(Clients, LeaveANamedTreeThatRestartsOnAHostThatNeverSawThem) {
  cluster lab{{.liveness = short_liveness}};
  auto& a = lab.add("a");
  {
    const auto owner = lab.connect();
    const auto tree = owner.options({.name = "server"})
                          .supervise({}, {subtree("shards", {},
                                                  {child<saved_counter>("0", {}, 0L),
                                                   child<counter>("1", {}, owner.put(9L))})});
    value_of(tree.child<saved_counter>("shards/0").call(&counter::add, 4L));
    total_of(tree.child<counter>("shards/1"));
    value_of(owner.submit(where));
  }
  auto monitor = lab.user().lookup_tree("server").monitor("shards/0");
  a.kill();
  lab.add("b");

  as<host_lost>(next_death(monitor).cause);
  EXPECT_EQ(total_of(lab.user().lookup<saved_counter>("server/shards/0")), 4);
  EXPECT_EQ(total_of(lab.user().lookup<counter>("server/shards/1").retrying(1)), 9);
  lab.user().lookup_tree("server").stop();
  thrown_by<invalid_request>([&] { return lab.user().lookup_tree("server"); });
}

TEST(Status, ShowsTheTreeWithRestartsAndTheirCauses) {
  cluster lab;
  lab.add("a");
  const auto tree =
      lab.user()
          .options({.name = "server"})
          .supervise({.strategy = restart_strategy::rest_for_one},
                     {child<counter>("clock", {}),
                      subtree("shards", {}, {child<counter>("leaky", {.memory = small_budget})})});
  const auto leaky = tree.child<counter>("shards/leaky");
  leaky.tell(&counter::crash);
  leaky.tell(&counter::outgrow);
  total_of(leaky);

  const auto kind = [](std::string_view name) { return Property(&error::kind, name); };
  EXPECT_THAT(
      lab.status().actors,
      ElementsAre(FieldsAre(_, 0, "server", "rest_for_one", true, "running", "", 0, IsEmpty()),
                  FieldsAre(_, 1, "clock", "counter", false, "running", StartsWith("a"), 0, _),
                  FieldsAre(_, 1, "shards", "one_for_one", true, "running", "", 0, IsEmpty()),
                  FieldsAre(leaky.id(), 2, "leaky", "counter", false, "running", StartsWith("a"), 2,
                            ElementsAre(kind("worker_crashed"), kind("memory_budget_exceeded")))));
  for (const auto& flags : {words{}, words{"--json"}}) {
    const auto printed = lab.roost("status", flags);
    EXPECT_EQ(printed.status, 0);
    EXPECT_THAT(printed.out, ContainsRegex("server.*rest_for_one.*clock.*shards.*leaky.*restarts.*"
                                           "worker_crashed.*memory_budget_exceeded"));
  }
}

} // namespace
} // namespace roost::scenario
