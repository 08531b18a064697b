// Hooks, timers, monitors, the orderly end, answers out of turn, added children and pools.

#include "actors/os/threads.hpp"
#include "tests/scenarios/actors/counter.hpp"

#include <roost/actor_pool.hpp>

#include <gmock/gmock.h>

#include <barrier>
#include <fstream>
#include <numeric>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;

// NOLINTBEGIN(readability-convert-member-functions-to-static)
struct metronome {
  void on_start() {
    beats_at_start = beats;
    timer = this_actor::tell_every(1ms, &metronome::beat, this, 1L);
  }
  void beat(long step) { beats += step; }
  long halt() {
    timer.cancel();
    this_actor::tell_after(20ms, [this] { has_rung = true; });
    return beats;
  }
  [[nodiscard]] std::tuple<long, long, bool> read() const {
    return {beats, beats_at_start, has_rung};
  }
  void crash() { std::abort(); }
  [[nodiscard]] object_id own_id() const;
  [[nodiscard]] long save() const { return beats; }
  void restore(long saved) { beats = saved; }

  long beats = 0;
  long beats_at_start = 0;
  bool has_rung = false;
  cancellable timer;
};

struct diary {
  explicit diary(const std::string& path) : file{path} {}
  void write(const std::string& text) { file << text; }
  void terminate() { file << '.'; }
  std::ofstream file;
};
ROOST_ACTOR(diary, write);

struct turnstile {
  promise<long> wait() { return waiters.emplace_back(); }
  void open() {
    for (long place = 0; const auto& each : std::exchange(waiters, {}))
      each.set_value(place++);
  }
  void refuse() { waiters.back().set_exception(std::make_exception_ptr(std::range_error{"full"})); }
  void forget() { waiters.clear(); }
  void crash() { std::abort(); }
  future<long> add_to(const actor<counter>& other) { return other.call(&counter::add, 5L); }
  auto make_large() { return client::current().submit(make, 7UL, 1_MiB); }
  std::vector<promise<long>> waiters;
};
ROOST_ACTOR(turnstile, wait, open, refuse, forget, crash, add_to, make_large);

struct mourner {
  void watch(const actor<counter>& other) {
    this_actor::monitor(other, [this](const actor_death& death) {
      deaths.push_back(std::string{death.cause.kind()} + (death.is_final ? "." : ""));
    });
  }
  [[nodiscard]] words heard() const { return deaths; }
  words deaths;
};
ROOST_ACTOR(mourner, watch, heard);

struct rendezvous {
  pid_t meet() {
    all.arrive_and_wait();
    return os::thread_id();
  }
  std::barrier<> all{3};
};
ROOST_ACTOR(rendezvous, meet);

struct cashbook {
  long book(long amount) {
    total += amount;
    if (amount < 0)
      throw std::domain_error{"half done"};
    return total;
  }
  [[nodiscard]] long save() const { return total; }
  void restore(long saved) { total = saved; }
  long total = 0;
};
ROOST_ACTOR(cashbook, book);

struct divider {
  explicit divider(long dividend) : whole{dividend} {
    if (dividend == 0)
      throw std::invalid_argument{"nothing to divide"};
  }
  [[nodiscard]] long by(long divisor) const {
    if (divisor == 0)
      std::abort();
    return whole / divisor;
  }
  long whole;
};
ROOST_ACTOR(divider, by);
// NOLINTEND(readability-convert-member-functions-to-static)

ROOST_ACTOR(metronome, halt, read, crash, own_id);

object_id metronome::own_id() const { // NOLINT(readability-convert-member-functions-to-static)
  return this_actor::self<metronome>().id();
}

class Lifecycle : public Test {
protected:
  scratch_folder folder;
  client cluster = client::local({.workers = 2});
};

TEST_F(Lifecycle, PeriodicWorkSurvivesARestartUntilItIsCancelled) {
  const auto one = cluster.spawn<metronome>();
  const auto read = [&] { return value_of(one.call(&metronome::read)); };
  EXPECT_TRUE(eventually([&] { return std::get<0>(read()) >= 3; }));
  error_of<worker_crashed>(one.call(&metronome::crash));
  const auto restored = std::get<1>(read());
  EXPECT_GE(restored, 3);
  EXPECT_TRUE(eventually([&] { return std::get<0>(read()) > restored; }));

  const auto last = value_of(one.call(&metronome::halt));
  EXPECT_TRUE(eventually([&] { return std::get<2>(read()); }));
  EXPECT_EQ(std::get<0>(read()), last);
  EXPECT_EQ(value_of(one.call(&metronome::own_id)), one.id());
}

TEST_F(Lifecycle, AStopRunsEarlierCallsTheHookAndTheDestructorAndAKillNone) {
  const auto stopped = cluster.spawn<diary>(folder / "stopped");
  for (int count = 0; count < 3000; ++count)
    stopped.tell(&diary::write, "x");
  stopped.stop();
  EXPECT_THAT(lines_of(folder / "stopped"), ElementsAre(std::string(3000, 'x') + '.'));

  const auto killed = cluster.spawn<diary>(folder / "killed");
  value_of(killed.call(&diary::write, "x"));
  killed.kill();
  EXPECT_THAT(lines_of(folder / "killed"), IsEmpty());
}

TEST_F(Lifecycle, APromiseEndsInItsValueOrInItsCause) {
  const auto gate = cluster.spawn<turnstile>();
  std::vector<future<long>> waits(3000);
  std::ranges::generate(waits, [&] { return gate.call(&turnstile::wait); });
  gate.tell(&turnstile::open);
  std::vector<long> places(waits.size());
  std::iota(places.begin(), places.end(), 0);
  EXPECT_EQ(cluster.gather(waits, patience), places);

  const auto after = [&](auto method) {
    auto kept = gate.call(&turnstile::wait);
    gate.call(method);
    return kept;
  };
  EXPECT_EQ(error_of<task_failed>(after(&turnstile::refuse)).text, "full");
  EXPECT_THAT(error_of<task_failed>(after(&turnstile::forget)).text, HasSubstr("dropped"));
  as<worker_crashed>(error_of<actor_died>(after(&turnstile::crash)).cause);
}

TEST_F(Lifecycle, AReturnedFutureIsUnwrapped) {
  const auto gate = cluster.spawn<turnstile>();
  EXPECT_EQ(value_of(gate.call(&turnstile::add_to, cluster.spawn<counter>(1L))), 6);
  const auto large = gate.call(&turnstile::make_large);
  EXPECT_EQ(seed_of(value_of(large)), 7);
  EXPECT_EQ(value_of(cluster.submit(seed_of, large)), 7);
}

TEST_F(Lifecycle, AnActorGetsAnothersDeathsAsCalls) {
  const auto watched = cluster.spawn<counter>();
  const auto watcher = cluster.spawn<mourner>();
  value_of(watcher.call(&mourner::watch, watched));
  error_of<worker_crashed>(watched.call(&counter::crash));
  EXPECT_EQ(total_of(watched), 0);
  watched.stop();
  EXPECT_TRUE(eventually([&] { return value_of(watcher.call(&mourner::heard)).size() == 2; }));
  EXPECT_THAT(value_of(watcher.call(&mourner::heard)), ElementsAre("worker_crashed", "cancelled."));
}

TEST_F(Lifecycle, CallsOverlapOnAsManyThreadsAsAreAllowed) {
  const auto place = cluster.options({.max_concurrency = 3}).spawn<rendezvous>();
  std::vector<future<pid_t>> calls(30);
  std::ranges::generate(calls, [&] { return place.call(&rendezvous::meet); });
  const auto threads = cluster.gather(calls, patience);
  EXPECT_EQ(std::set(threads.begin(), threads.end()).size(), 3);
}

TEST_F(Lifecycle, AnExceptionCanRestartTheActorFromItsLastCheckpoint) {
  const auto one = cluster.options({.restart_on_exception = true}).spawn<cashbook>();
  one.tell(&cashbook::book, 5L);
  const auto failed = one.call(&cashbook::book, -100L);
  EXPECT_EQ(value_of(one.call(&cashbook::book, 1L)), 6);
  EXPECT_EQ(error_of<task_failed>(failed).text, "half done");
}

TEST_F(Lifecycle, AddedChildrenHaveTheClientsLimitsAndRestartWithTheirSiblings) {
  const auto tree = cluster.options({.memory = small_budget})
                        .supervise({.strategy = restart_strategy::one_for_all},
                                   {child<counter>("first", {.memory = 2 * small_budget})});
  tree.add(child<counter>("added", {}, cluster.put(10L)));
  EXPECT_THAT(tree.paths(), ElementsAre("added", "first"));
  const auto first = tree.child<counter>("first");
  const auto added = tree.child<counter>("added");
  EXPECT_EQ(value_of(first.call(&counter::budget)), 2 * small_budget);
  EXPECT_EQ(value_of(added.call(&counter::budget)), small_budget);
  EXPECT_EQ(value_of(added.call(&counter::add, 1L)), 11);

  auto deaths = added.monitor();
  error_of<worker_crashed>(first.call(&counter::crash));
  EXPECT_FALSE(next_death(deaths).is_final);
  EXPECT_EQ(total_of(added), 10);
}

TEST_F(Lifecycle, APoolFailsOnlyThePoisonedItemAndReadsLittleAhead) {
  actor_pool<divider> pool{cluster, 2, 1200L};
  long read = 0;
  const auto items = std::views::iota(0L, 100L) | std::views::transform([&](long n) {
                       read = n;
                       return n % 40;
                     });
  long taken = 0;
  pool.map(&divider::by, items, [&](const future<long>& answer) {
    if (taken % 40 == 0)
      error_of<worker_crashed>(answer);
    else
      EXPECT_EQ(answer.get(), 1200 / (taken % 40));
    EXPECT_LT(read, taken++ + 16);
  });
  EXPECT_EQ(taken, 100);

  std::multiset<long> answers;
  pool.map_unordered(&divider::by, std::vector{1L, 2L, 2L},
                     [&](const future<long>& answer) { answers.insert(answer.get()); });
  EXPECT_THAT(answers, ElementsAre(600, 600, 1200));

  actor_pool<divider> broken{cluster, 0, 0L};
  EXPECT_THAT([&] { broken.map(&divider::by, std::vector{1L}, [](const auto&) {}); },
              ThrowsMessage<error>(HasSubstr("nothing to divide")));
}

} // namespace
} // namespace roost::scenario
