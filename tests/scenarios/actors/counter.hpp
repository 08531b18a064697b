#pragma once

#include "tests/scenarios/hosts/tasks.hpp"
#include "tests/scenarios/support/processes.hpp"

#include <algorithm>
#include <csignal>

#include <unistd.h>

// The actors that several scenarios use, and ways to watch them.

namespace roost::scenario {

inline constexpr std::uint64_t small_budget = 64 << 20;
/// Long enough for what must not happen to have shown itself.
inline constexpr seconds moment{0.2};

// NOLINTBEGIN(readability-convert-member-functions-to-static)
struct counter {
  explicit counter(long start = 0) : total{start} {}
  /// Appends its name to the journal at each start.
  counter(const std::string& name, const std::string& journal) { append_line(journal, name); }

  long add(long amount) { return total += amount; }
  [[nodiscard]] pid_t pid() const { return ::getpid(); }
  [[nodiscard]] std::string slot() const { return where(); }
  [[nodiscard]] std::uint64_t budget() const { return this_task().budget_bytes; }

  /// Notes its run, waits for the gate, and gives its slot.
  std::string hold(const std::string& run_file, const std::string& gate) {
    return held(run_file, gate);
  }
  /// Crashes in its first `crashes` runs, and then gives its run's number.
  std::size_t flaky(const std::string& run_file, std::size_t crashes) {
    const auto run = note_run(run_file);
    if (run <= crashes)
      crash();
    return run;
  }

  void fail() { throw std::domain_error{"no such luck"}; }
  void finish() { this_actor::stop(); }
  void crash() { static_cast<void>(::raise(SIGSEGV)); }
  void outgrow() {
    leak(budget() + small_budget / 4);
    stall();
  }

  long total = 0;
};
// NOLINTEND(readability-convert-member-functions-to-static)
ROOST_ACTOR(counter, add, pid, slot, budget, hold, flaky, fail, finish, crash, outgrow);

struct saved_counter : counter {
  using counter::counter;

  [[nodiscard]] long save() const { return total; }
  void restore(long saved) { total = saved; }
  long add_and_save(long amount) {
    this_actor::checkpoint();
    return add(amount);
  }
};
ROOST_ACTOR(saved_counter, add, add_and_save, slot, hold, crash, outgrow);

/// Adds nothing, and so gives the total.
template <class Counter>
long total_of(const actor<Counter>& which) {
  return value_of(which.call(&counter::add, 0L));
}

inline actor_death next_death(actor_monitor& monitor) {
  return monitor.next(patience).value();
}

/// Throws if the scheduler does not list it.
inline actor_status status_of(const client& cluster, const any_actor& which) {
  for (auto& each : cluster.status().actors)
    if (each.id == which.id())
      return each;
  throw std::runtime_error{"the scheduler does not list actor " + to_string(which.id())};
}

[[nodiscard]] inline bool ends(pid_t process) {
  return eventually([&] { return !is_running(process); });
}

} // namespace roost::scenario
