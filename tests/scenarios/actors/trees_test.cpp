// Supervision trees: who is stopped and started, and in which order.

#include "actors/os/descriptor.hpp"
#include "tests/scenarios/actors/counter.hpp"

#include <gmock/gmock.h>

#include <sys/epoll.h>
#include <sys/syscall.h>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;
using enum restart_strategy;
using enum restart_type;
using steady = std::chrono::steady_clock;

/// The order in which processes end, as the kernel saw it: epoll keeps its events in a queue.
class obituary {
public:
  void watch(const std::string& name, pid_t process) {
    processes_.emplace_back(static_cast<int>(::syscall(SYS_pidfd_open, process, 0)));
    epoll_event event{.events = EPOLLIN | EPOLLONESHOT, .data = {.u64 = names_.size()}};
    if (::epoll_ctl(poll_.get(), EPOLL_CTL_ADD, processes_.back().get(), &event) != 0)
      throw std::system_error{errno, std::generic_category(), "watching " + name};
    names_.push_back(name);
  }

  const words& ended() {
    for (epoll_event event{}; ::epoll_wait(poll_.get(), &event, 1, 0) == 1;)
      ended_.push_back(names_.at(event.data.u64));
    return ended_;
  }

private:
  os::descriptor poll_{::epoll_create1(EPOLL_CLOEXEC)};
  std::vector<os::descriptor> processes_;
  words names_;
  words ended_;
};

/// A tree of counters that note their starts.
class Tree : public Test {
protected:
  [[nodiscard]] child_spec member(const std::string& name, restart_type restart = permanent,
                                  const words& workers = {}) const {
    return child<counter>(name, {.memory = small_budget, .workers = workers, .restart = restart},
                          name, folder / "journal");
  }

  /// Waits until they run, adds 1 to each, and watches from here on.
  void watch(const supervision_tree& tree, const words& paths) {
    for (const auto& path : paths) {
      const auto each = tree.child<counter>(path);
      each.tell(&counter::add, 1L);
      deaths.watch(path, value_of(each.call(&counter::pid)));
    }
    first_starts = runs(folder / "journal");
  }

  /// The starts since `watch`, once there are that many.
  [[nodiscard]] words starts(std::size_t count = 0) const {
    EXPECT_TRUE(eventually([&] { return runs(folder / "journal") >= first_starts + count; }));
    auto all = lines_of(folder / "journal");
    all.erase(all.begin(), all.begin() + static_cast<long>(first_starts));
    return all;
  }

  static void crash(const supervision_tree& tree, const std::string& path) {
    as<worker_crashed>(
        tree.child<counter>(path).call(&counter::crash).error(patience).root_cause());
  }

  scratch_folder folder;
  obituary deaths;
  std::size_t first_starts = 0;
};

enum class fate { normal_stop, crash, memory_budget, host_lost };

struct consequence {
  words stopped;
  words started;
};

/// From OTP's manual of `supervisor`, for the children in `Matrix`.
consequence by_otp(restart_strategy strategy, restart_type restart, fate way) {
  if (restart == temporary || (restart == transient && way == fate::normal_stop))
    return {{"victim"}, {}};
  if (strategy == one_for_one)
    return {{"victim"}, {"victim"}};
  if (strategy == rest_for_one)
    return {{"victim", "e", "d", "c"}, {"victim", "c", "e"}};
  return {{"victim", "e", "d", "c", "b", "a"}, {"a", "victim", "c", "e"}};
}

using matrix_case = std::tuple<restart_strategy, restart_type, fate>;
class Matrix : public Tree, public WithParamInterface<matrix_case> {};

TEST_P(Matrix, RestartsWhatOtpWouldInOrder) {
  const auto [strategy, restart, way] = GetParam();
  std::optional<cluster> lab;
  host* doomed = nullptr;
  words safe;
  if (way == fate::host_lost) {
    lab.emplace().add("safe", {.workers = 2});
    doomed = &lab->add("doomed");
    safe = {"safe"};
  }
  const auto user = lab ? lab->user() : client::local({.workers = 2});
  const words names{"a", "b", "victim", "c", "d", "e"};
  const auto tree = user.supervise({.strategy = strategy},
                                   {member("a", permanent, safe), member("b", temporary, safe),
                                    member("victim", restart, lab ? words{"doomed"} : words{}),
                                    member("c", transient, safe), member("d", temporary, safe),
                                    member("e", permanent, safe)});
  watch(tree, names);
  if (strategy != one_for_one) {
    EXPECT_EQ(lines_of(folder / "journal"), names);
  }
  const auto victim = tree.child<counter>("victim");
  auto monitor = victim.monitor();

  std::string_view cause = host_lost::kind;
  if (way == fate::normal_stop) {
    value_of(victim.call(&counter::finish));
    cause = cancelled::kind;
  } else if (doomed != nullptr) {
    // A successor under its name spares the wait for the liveness timeout.
    doomed->kill();
    doomed->start();
  } else {
    cause = way == fate::crash ? worker_crashed::kind : memory_budget_exceeded::kind;
    const auto fatal = victim.call(way == fate::crash ? &counter::crash : &counter::outgrow);
    EXPECT_EQ(fatal.error(patience).kind(), cause);
  }

  const auto expected = by_otp(strategy, restart, way);
  const auto death = next_death(monitor);
  EXPECT_EQ(death.cause.kind(), cause);
  EXPECT_EQ(death.is_final, expected.started.empty());
  ASSERT_EQ(starts(expected.started.size()), expected.started);
  for (const auto& name : names) {
    SCOPED_TRACE(name);
    const auto each = tree.child<counter>(name);
    const auto restarts = std::ranges::count(expected.started, name);
    if (std::ranges::count(expected.stopped, name) > restarts) {
      error_of<actor_died>(each.call(&counter::pid));
      continue;
    }
    EXPECT_EQ(total_of(each), 1 - restarts);
    EXPECT_EQ(status_of(user, each).state, "running");
    EXPECT_EQ(status_of(user, each).restarts, restarts);
  }
  EXPECT_TRUE(eventually([&] { return deaths.ended().size() >= expected.stopped.size(); }));
  auto ended = deaths.ended();
  // An actor that stops itself has ended with its destructor. Its process may go later.
  if (way == fate::normal_stop)
    std::ranges::stable_partition(ended, [](const auto& name) { return name == "victim"; });
  EXPECT_EQ(ended, expected.stopped);
  EXPECT_EQ(starts(), expected.started);
}

std::string case_name(const TestParamInfo<matrix_case>& info) {
  const auto [strategy, restart, way] = info.param;
  const auto pick = [](auto which, const words& all) {
    return all.at(static_cast<std::size_t>(which));
  };
  return pick(strategy, {"OneForOne", "OneForAll", "RestForOne"}) +
         pick(restart, {"Permanent", "Transient", "Temporary"}) +
         pick(way, {"Stops", "Crashes", "Outgrows", "LosesItsHost"});
}

INSTANTIATE_TEST_SUITE_P(
    Whole, Matrix,
    Combine(Values(one_for_one, one_for_all, rest_for_one), Values(permanent, transient, temporary),
            Values(fate::normal_stop, fate::crash, fate::memory_budget, fate::host_lost)),
    case_name);

class LocalTree : public Tree {
protected:
  client user = client::local({.workers = 2});
};

TEST_F(LocalTree, RestartsAChildPastItsBudgetAndTellsItsCallerAndEveryMonitor) {
  const auto tree = user.supervise({}, {member("a"), member("leaky"), member("b")});
  watch(tree, {"a", "leaky", "b"});
  const auto leaky = tree.child<counter>("leaky");
  auto monitors = std::array{leaky.monitor(), tree.monitor("leaky")};

  const auto breach = error_of<memory_budget_exceeded>(leaky.call(&counter::outgrow));

  EXPECT_EQ(breach.budget_bytes, small_budget);
  EXPECT_GT(breach.peak_bytes, small_budget);
  for (auto& each : monitors)
    EXPECT_EQ(as<memory_budget_exceeded>(next_death(each).cause).peak_bytes, breach.peak_bytes);
  EXPECT_EQ(total_of(leaky), 0);
  EXPECT_EQ(total_of(tree.child<counter>("a")), 1);
  EXPECT_EQ(total_of(tree.child<counter>("b")), 1);
  as<wait_timed_out>(leaky.monitor().next(seconds{0}).error());
}

TEST_F(LocalTree, InterruptsASiblingsRunningCallAndKeepsItsOthers) {
  const auto tree = user.supervise({.strategy = one_for_all}, {member("a"), member("b")});
  const auto sibling = tree.child<counter>("a");
  auto monitor = sibling.monitor();
  const auto running = sibling.call(&counter::hold, folder / "runs", folder / "gate");
  const auto queued = sibling.call(&counter::add, 1L);
  await_run(folder / "runs");

  crash(tree, "b");

  as<cancelled>(error_of<actor_died>(running).cause);
  EXPECT_EQ(value_of(queued), 1);
  const auto death = next_death(monitor);
  as<cancelled>(death.cause);
  EXPECT_FALSE(death.is_final);
}

TEST_F(LocalTree, RestartsASupervisorThatGivesUpWithAllItsDeclaredChildren) {
  const auto tree =
      user.supervise({.strategy = rest_for_one},
                     {member("before"),
                      subtree("inner", {.strategy = rest_for_one, .restarts_max = 1, .period = 1h},
                              {member("once", temporary), member("x"), member("y")}),
                      member("after")});
  const words paths{"before", "inner/once", "inner/x", "inner/y", "after"};
  watch(tree, paths);
  EXPECT_THAT(lines_of(folder / "journal"), ElementsAre("before", "once", "x", "y", "after"));
  auto inner = tree.monitor("inner");
  crash(tree, "inner/y");
  EXPECT_EQ(total_of(tree.child<counter>("inner/y")), 0);
  EXPECT_THAT(deaths.ended(), ElementsAre("inner/y"));

  crash(tree, "inner/y");

  const auto death = next_death(inner);
  as<worker_crashed>(death.cause.root_cause());
  EXPECT_FALSE(death.is_final);
  EXPECT_THAT(starts(5), ElementsAre("y", "once", "x", "y", "after"));
  EXPECT_THAT(deaths.ended(), ElementsAre("inner/y", "inner/x", "inner/once", "after"));
  for (const auto& path : paths)
    EXPECT_EQ(total_of(tree.child<counter>(path)), path == "before" ? 1 : 0) << path;
}

TEST_F(LocalTree, StopsAndStartsAWholeSubtreeForItsSibling) {
  const auto tree = user.supervise(
      {.strategy = one_for_all},
      {subtree("inner", {.strategy = one_for_all}, {member("x"), member("y")}), member("z")});
  watch(tree, {"inner/x", "inner/y", "z"});
  crash(tree, "z");
  EXPECT_THAT(starts(3), ElementsAre("x", "y", "z"));
  EXPECT_THAT(deaths.ended(), ElementsAre("z", "inner/y", "inner/x"));
}

TEST_F(LocalTree, EndsWhenItsRootGivesUp) {
  const auto tree = user.supervise(
      {.restarts_max = 0},
      {member("a"), subtree("inner", {.restarts_max = 0}, {member("x"), member("y")}),
       member("b")});
  const words paths{"a", "inner/x", "inner/y", "b"};
  watch(tree, paths);
  auto root = tree.monitor();

  crash(tree, "inner/x");

  const auto death = next_death(root);
  EXPECT_TRUE(death.is_final);
  as<worker_crashed>(death.cause.root_cause());
  EXPECT_THAT(deaths.ended(), ElementsAre("inner/x", "inner/y", "b", "a"));
  for (const auto& path : paths)
    as<worker_crashed>(
        error_of<actor_died>(tree.child<counter>(path).call(&counter::pid)).cause.root_cause());
  EXPECT_THAT(starts(), IsEmpty());
}

TEST_F(LocalTree, LetsATemporarySubtreeDieAlone) {
  const auto tree = user.supervise(
      {.strategy = one_for_all},
      {member("a"), subtree("inner", {.restarts_max = 0}, {member("x")}, temporary)});
  watch(tree, {"a", "inner/x"});
  crash(tree, "inner/x");
  error_of<actor_died>(tree.child<counter>("inner/x").call(&counter::pid));
  EXPECT_EQ(total_of(tree.child<counter>("a")), 1);
}

TEST_F(LocalTree, ForgetsRestartsOlderThanItsPeriod) {
  const auto tree = user.supervise({.restarts_max = 1, .period = 1ns}, {member("a")});
  for (int round = 0; round < 5; ++round)
    crash(tree, "a");
  EXPECT_EQ(total_of(tree.child<counter>("a")), 0);
}

TEST_F(LocalTree, DoublesItsBackOff) {
  const auto tree = user.supervise({.period = 1h, .backoff_first = 100ms}, {member("a")});
  watch(tree, {"a"});
  for (const auto delay : {100ms, 200ms, 400ms}) {
    const auto start = steady::now();
    crash(tree, "a");
    total_of(tree.child<counter>("a"));
    EXPECT_GE(steady::now() - start, delay);
  }
}

TEST_F(LocalTree, CanBeStoppedDuringABackOff) {
  const auto tree = user.supervise({.backoff_first = 1h, .backoff_max = 1h}, {member("a")});
  const auto one = tree.child<counter>("a");
  crash(tree, "a");
  const auto waiting = one.call(&counter::pid);
  EXPECT_THAT(as<wait_timed_out>(waiting.error(moment)).reason, HasSubstr("restart"));
  EXPECT_EQ(status_of(user, one).state, "restarting");
  tree.stop();
  error_of<actor_died>(waiting);
}

TEST_F(LocalTree, StopsItsChildrenLastFirst) {
  const auto tree = user.supervise(
      {}, {member("a"), subtree("inner", {}, {member("x"), member("y")}), member("b")});
  watch(tree, {"a", "inner/x", "inner/y", "b"});
  tree.stop();
  EXPECT_THAT(deaths.ended(), ElementsAre("b", "inner/y", "inner/x", "a"));
  error_of<actor_died>(tree.child<counter>("a").call(&counter::pid));
  tree.stop();
}

TEST_F(LocalTree, LeavesTheSiblingsOfAStoppedChildAlone) {
  const auto tree = user.supervise({.strategy = one_for_all}, {member("a"), member("b")});
  watch(tree, {"a", "b"});
  tree.child<counter>("a").stop();
  error_of<actor_died>(tree.child<counter>("a").call(&counter::pid));
  EXPECT_EQ(total_of(tree.child<counter>("b")), 1);
  EXPECT_THAT(starts(), IsEmpty());
}

TEST_F(LocalTree, LivesWhileAHandleToAnyOfItsActorsDoes) {
  std::optional tree = user.supervise({}, {member("a"), member("b")});
  watch(*tree, {"a", "b"});
  auto kept = tree->child<counter>("a");
  tree.reset();
  EXPECT_THAT(user.status().actors, SizeIs(3));
  EXPECT_EQ(total_of(kept), 1);
  EXPECT_THAT(deaths.ended(), IsEmpty());
  kept = {};
  EXPECT_TRUE(eventually([&] { return deaths.ended().size() == 2; }));
}

TEST_F(LocalTree, RefusesWhatMakesNoSense) {
  const auto refusal = [](auto action) { return thrown_by<invalid_request>(action).reason; };
  EXPECT_THAT(refusal([&] { return user.supervise({}, {member("twin"), member("twin")}); }),
              HasSubstr("twin"));
  refusal([&] { return user.supervise({}, {member("a/b")}); });
  refusal([&] { return user.supervise({}, {member("a"), member("")}); });
  refusal([&] { return user.supervise({.backoff_first = -1s}, {member("a")}); });
  const auto tree = user.supervise({}, {subtree("inner", {}, {member("x")})});
  EXPECT_THAT(refusal([&] { return tree.child<counter>("inner/y"); }), HasSubstr("inner/y"));
  refusal([&] { return tree.child<counter>("inner"); });
  refusal([&] { return tree.child<saved_counter>("inner/x"); });
}

} // namespace
} // namespace roost::scenario
