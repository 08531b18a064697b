// What the number of hosts does to the cost of a task.

#include "actors/scheduler/core.hpp"
#include "tools/benchmarks/loopback_cluster.hpp"
#include "tools/benchmarks/measuring.hpp"

#include <roost/roost.hpp>

#include <deque>
#include <set>

namespace roost::bench {

namespace {

using namespace std::chrono_literals;

std::string worker_name(long /*number*/) {
  return this_task().worker;
}
ROOST_TASK(worker_name);

/// The scheduler's decisions alone, for hosts of 8 slots and tasks of 100 ms on a virtual clock.
/// Each such task takes a lease of its own, and the scheduler settles after every fourth report.
double decision_cost_us(peer_id hosts, long n) {
  constexpr peer_id user = peer_id{1} << 40;
  constexpr std::chrono::nanoseconds task_length = 100ms;
  struct running {
    time_point end;
    peer_id nanny;
    wire::report result;
  };
  scheduler::core core{{}};
  std::deque<running> runs;
  time_point clock{1h};
  long finished = 0;
  const auto settle = [&] {
    core.settle(clock);
    for (const auto& [to, message] : core.out.messages)
      if (const auto* work = std::get_if<wire::assign>(&message))
        for (const auto& each : work->tasks)
          runs.push_back({clock + task_length,
                          to,
                          {.lease = work->lease.id,
                           .id = each.id,
                           .outcome = {.value = "1"},
                           .duration_ns = task_length.count()}});
      else if (std::holds_alternative<wire::finished>(message))
        ++finished;
    core.out.messages.clear();
  };
  for (peer_id id = 1; id <= hosts; ++id)
    core.from_nanny(id, wire::offer{.name = std::to_string(id), .slots = 8}, clock);
  core.client_joined(user);
  wire::submit tasks{.spec = {.function = "f"}};
  for (long i = 1; i <= n; ++i)
    tasks.calls.push_back({.id = {user, static_cast<std::uint64_t>(i)}});

  const double elapsed = timed([&] {
    core.from_client(user, std::move(tasks), clock);
    for (settle(); !runs.empty(); settle())
      for (int i = 0; i < 4 && !runs.empty(); ++i, runs.pop_front()) {
        clock = runs.front().end;
        core.from_nanny(runs.front().nanny, std::move(runs.front().result), clock);
      }
  });
  if (finished != n)
    throw std::runtime_error{"some tasks never ended"};
  return elapsed * 1e6 / static_cast<double>(n);
}

} // namespace

measurement fleet(long n) {
  const double few = decision_cost_us(10, n);
  const double many = decision_cost_us(2000, n);
  return {many, "us", {{"at_10_hosts_us", few}, {"slowdown_percent", 100 * (many / few - 1)}}};
}

measurement nannies(long n) {
  std::vector<std::string> names;
  names.reserve(n);
  for (long i = 0; i < n; ++i)
    names.push_back("n" + std::to_string(i));
  const double start = now();
  const loopback_cluster hosts{names};
  const auto cluster = client::connect(hosts.cluster_file());
  std::vector<future<std::string>> greetings;
  greetings.reserve(names.size());
  for (const auto& name : names)
    greetings.push_back(cluster.options({.workers = {name}}).submit(worker_name, 0));
  cluster.gather(greetings);
  const double ready = now() - start;

  constexpr long tasks = 300'000;
  std::vector<std::string> workers;
  const double elapsed =
      timed([&] { workers = cluster.gather(cluster.map(worker_name, numbers_below(tasks))); });
  return {tasks / elapsed,
          "tasks/s",
          {{"ready_s", ready}, {"used", std::set(workers.begin(), workers.end()).size()}}};
}

} // namespace roost::bench
