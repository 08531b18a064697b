// Handles, futures and large values on their way between clients, tasks and actors.

#include "tests/scenarios/actors/counter.hpp"

#include <gmock/gmock.h>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;

struct order {
  std::vector<actor<counter>> to;
  long amount = 0;
};
ROOST_FIELDS(order, to, amount);

/// Gives the sum of their totals.
long carry_out(const order& what) {
  long sum = 0;
  for (const auto& each : what.to)
    sum += value_of(each.call(&counter::add, what.amount));
  return sum;
}
ROOST_TASK(carry_out);

void tell_ones(const actor<counter>& to, long count) {
  for (; count > 0; --count)
    to.tell(&counter::add, 1L);
}
ROOST_TASK(tell_ones);

actor<counter> make_counter(long start) {
  return client::current().spawn<counter>(start);
}
ROOST_TASK(make_counter);

long gated(long value, const std::string& gate) {
  pass_gate(gate);
  return value;
}
ROOST_TASK(gated);

long broken() {
  throw std::runtime_error{"no input"};
}
ROOST_TASK(broken);

/// Stands between its callers and a counter.
struct agent {
  explicit agent(actor<counter> first = {}) : target{std::move(first)} {}
  void adopt(actor<counter> next) { target = std::move(next); }
  void drop() { target = {}; }
  void hire(long start) { target = make_counter(start); }
  [[nodiscard]] actor<counter> get() const { return target; }
  [[nodiscard]] long add(long amount) const { return carry_out({{target}, amount}); }
  [[nodiscard]] long add_by_task(long amount) const {
    return value_of(client::current().submit(carry_out, order{{target}, amount}));
  }
  /// Without waiting for the answers.
  void add_ones(long count) const {
    for (; count > 0; --count)
      static_cast<void>(target.call(&counter::add, 1L));
  }
  actor<counter> target;
};
ROOST_ACTOR(agent, adopt, drop, hire, get, add, add_by_task, add_ones);

struct mixer {
  explicit mixer(blob_view first) : seed{seed_of(first)} {}
  /// Adds its own seed.
  [[nodiscard]] blob mix(blob_view bytes) const {
    return make(seed + seed_of(bytes), bytes.size());
  }
  [[nodiscard]] long sum(const std::vector<long>& terms) const {
    return std::accumulate(terms.begin(), terms.end(), static_cast<long>(seed));
  }
  std::uint64_t seed;
};
ROOST_ACTOR(mixer, mix, sum);

enum class layout { one_host, two_hosts, relayed };

/// `here` and `there` place work on different hosts, where there are two.
class Passing : public TestWithParam<layout> {
protected:
  static client pick(std::optional<cluster>& hosts) {
    if (GetParam() == layout::one_host)
      return client::local({.workers = 2});
    hosts.emplace();
    for (const auto* name : {"a", "b"})
      hosts->add(name, {.flags = GetParam() == layout::relayed ? words{"--relay-only"} : words{}});
    return hosts->user();
  }

  scratch_folder folder;
  std::optional<cluster> lab;
  client user = pick(lab);
  client here = lab ? lab->on("a") : user;
  client there = lab ? lab->on("b") : user;
};

TEST_P(Passing, HandlesGoToTasksInsideStructs) {
  const order both{{here.spawn<counter>(10L), there.spawn<counter>(20L)}, 1};
  EXPECT_EQ(value_of(there.submit(carry_out, both)), 32);
  EXPECT_EQ(value_of(here.submit(carry_out, user.put(both))), 34);
  EXPECT_EQ(value_of(user.put(both)).to, both.to);
  // Here the task has the only handle.
  const auto task = there.submit(carry_out, order{{here.spawn<counter>(5L)}, 1});
  EXPECT_EQ(value_of(task), 6);
}

TEST_P(Passing, TellsArriveThoughTheirTaskHasEnded) {
  const auto one = here.spawn<counter>();
  const auto busy = one.call(&counter::hold, folder / "runs", folder / "gate");
  await_run(folder / "runs");
  const auto tasks = there.map(tell_ones, std::vector(3, one), 1000L);
  open_gate(folder / "gate");
  user.gather(tasks, patience);
  EXPECT_TRUE(eventually([&] { return total_of(one) >= 3000; }));
  EXPECT_EQ(total_of(one), 3000);
}

TEST_P(Passing, CallsThatFitTheWindowOutliveTheActorThatMadeThem) {
  const auto one = here.spawn<counter>();
  const auto caller = there.spawn<agent>(one);
  value_of(caller.call(&agent::add, 0L));
  const auto busy = one.call(&counter::hold, folder / "runs", folder / "gate");
  await_run(folder / "runs");
  value_of(caller.call(&agent::add_ones, 500L));
  caller.stop();
  open_gate(folder / "gate");
  EXPECT_TRUE(eventually([&] { return total_of(one) == 500; }));
}

TEST_P(Passing, AnActorOutlivesTheTaskThatReturnedIt) {
  auto made = there.submit(make_counter, 7L);
  auto one = value_of(made);
  made = {};
  value_of(there.submit(where));
  EXPECT_EQ(total_of(one), 7);
  const auto process = value_of(one.call(&counter::pid));
  one = {};
  EXPECT_TRUE(ends(process));
}

TEST_P(Passing, AnActorKeepsAndReturnsHandles) {
  const auto middle = there.spawn<agent>(here.spawn<counter>(10L));
  EXPECT_EQ(value_of(middle.call(&agent::add, 1L)), 11);
  EXPECT_EQ(value_of(middle.call(&agent::add_by_task, 1L)), 12);

  middle.tell(&agent::adopt, here.spawn<counter>(20L));
  EXPECT_EQ(value_of(middle.call(&agent::add, 1L)), 21);

  middle.tell(&agent::hire, 30L);
  const auto returned = middle.call(&agent::get);
  value_of(middle.call(&agent::drop));
  EXPECT_EQ(total_of(value_of(returned)), 30);
}

TEST_P(Passing, AnActorEndsWhenTheActorThatHeldItLetsGo) {
  const auto middle = there.spawn<agent>();
  auto one = here.spawn<counter>();
  const auto process = value_of(one.call(&counter::pid));
  middle.tell(&agent::adopt, one);
  one = {};
  EXPECT_EQ(value_of(middle.call(&agent::add, 1L)), 1);
  middle.tell(&agent::drop);
  EXPECT_TRUE(ends(process));
}

TEST_P(Passing, AHandleInAnotherActorStaysValidOverARestart) {
  const auto plain = here.spawn<counter>(10L);
  const auto middle = there.spawn<agent>(plain);
  EXPECT_EQ(value_of(middle.call(&agent::add, 1L)), 11);
  error_of<worker_crashed>(plain.call(&counter::crash));
  as<state_lost>(error_of<dependency_failed>(middle.call(&agent::add, 2L)).cause);
  EXPECT_EQ(value_of(middle.call(&agent::add, 2L)), 12);
  plain.stop();
  error_of<actor_died>(plain.call(&counter::pid));
  as<actor_died>(error_of<dependency_failed>(middle.call(&agent::add, 1L)).cause);
}

TEST_P(Passing, AFutureArgumentHoldsBackTheCallsBehindIt) {
  const auto input = there.submit(gated, 10L, folder / "gate");
  const auto one = here.spawn<counter>();
  const auto late = here.spawn<counter>(input);
  const auto first = one.call(&counter::add, input);
  const auto second = one.call(&counter::add, 1L);
  EXPECT_FALSE(second.wait(moment));
  open_gate(folder / "gate");
  EXPECT_EQ(value_of(first), 10);
  EXPECT_EQ(value_of(second), 11);
  EXPECT_EQ(total_of(late), 10);
}

TEST_P(Passing, AConstructorGetsItsFutureAgainAtARestart) {
  const auto one = here.spawn<counter>(there.submit(noted, 9L, folder / "runs"));
  error_of<worker_crashed>(one.call(&counter::crash));
  EXPECT_EQ(total_of(one), 9);
  EXPECT_EQ(runs(folder / "runs"), 1);
}

TEST_P(Passing, CallsFuturesGoToTasksAndCalls) {
  const auto one = here.spawn<counter>();
  const auto other = there.spawn<counter>();
  one.tell(&counter::hold, folder / "runs", folder / "gate");
  const auto pending = one.call(&counter::add, 3L);
  const auto by_task = there.submit(noted, pending, folder / "noted");
  const auto by_itself = one.call(&counter::add, pending);
  const auto by_other = other.call(&counter::add, by_task);
  const auto sum =
      here.spawn<mixer>(make(100, 8)).call(&mixer::sum, std::vector{pending, by_itself, by_other});
  open_gate(folder / "gate");
  EXPECT_EQ(value_of(sum), 100 + 3 + 6 + 3);
  EXPECT_EQ(value_of(there.submit(noted, by_itself, folder / "noted")), 6) << "once it is done";
  EXPECT_EQ(total_of(there.spawn<counter>(by_itself)), 6);
}

TEST_P(Passing, AFailedInputFailsOnlyWhatNeedsIt) {
  const auto text_of = [](const error& failure) {
    return as<task_failed>(failure.root_cause()).text;
  };
  const auto one = here.spawn<counter>();
  const auto input = there.submit(broken);
  const auto call = one.call(&counter::add, input);
  const auto task = there.submit(noted, call, folder / "noted");
  EXPECT_EQ(value_of(one.call(&counter::add, 1L)), 1);
  EXPECT_EQ(text_of(error_of<dependency_failed>(call).cause), "no input");
  EXPECT_EQ(text_of(error_of<dependency_failed>(task).cause), "no input");
  EXPECT_EQ(text_of(error_of<actor_died>(here.spawn<counter>(input).call(&counter::pid)).cause),
            "no input");
}

TEST_P(Passing, LargeArgumentsAndResultsArriveWholeAndAreFreed) {
  {
    const auto one = here.spawn<mixer>(make(1, 4_MiB));
    const auto other = there.spawn<mixer>(user.put(make(2, 4_MiB)));
    const auto by_value = one.call(&mixer::mix, make(10, 16_MiB));
    const auto by_call = other.call(&mixer::mix, by_value);
    const auto by_task = one.call(&mixer::mix, there.submit(join, by_value, by_call));
    EXPECT_EQ(value_of(by_value), make(11, 16_MiB));
    EXPECT_EQ(seed_of(value_of(by_call)), 13);
    EXPECT_EQ(seed_of(value_of(by_task)), 25);
    one.tell(&mixer::mix, make(10, 1_MiB));
    one.call(&mixer::mix, make(10, 1_MiB));
  }
  EXPECT_TRUE(eventually([&] {
    return std::ranges::all_of(user.status().hosts,
                               [](const auto& each) { return each.objects == 0; });
  }));
}

INSTANTIATE_TEST_SUITE_P(OneHost, Passing, Values(layout::one_host));
INSTANTIATE_TEST_SUITE_P(TwoHosts, Passing, Values(layout::two_hosts));
INSTANTIATE_TEST_SUITE_P(SlowRelayed, Passing, Values(layout::relayed));

TEST(Closing, SendsTheCallsThatFitTheWindow) {
  const scratch_folder folder;
  cluster lab;
  lab.add("a");
  const auto one = lab.user().options({.name = "tally"}).spawn<counter>();
  const auto other = lab.connect();
  const auto same = other.lookup<counter>("tally");
  total_of(same);
  const auto busy = one.call(&counter::hold, folder / "runs", folder / "gate");
  await_run(folder / "runs");
  for (int i = 0; i < 500; ++i)
    static_cast<void>(same.call(&counter::add, 1L));
  other.close();
  open_gate(folder / "gate");
  EXPECT_TRUE(eventually([&] { return total_of(one) == 500; }));
}

} // namespace
} // namespace roost::scenario
