// Roost beside the least that the same work could cost.

#include "actors/os/process.hpp"
#include "tools/benchmarks/measuring.hpp"

#include <roost/roost.hpp>

#include <thread>
#include <unistd.h>

namespace roost::bench {

namespace {

/// The bare loop and the tasks run the same instructions at the same address.
[[gnu::noinline]] long spin(long steps) {
  volatile long state = 1;
  for (long i = 0; i < steps; ++i)
    state = (state * 31 + i) & 0xffff;
  return state;
}
ROOST_TASK(spin);

int rank_of(gang_member& member) {
  return member.rank();
}
ROOST_TASK(rank_of);

double time_script(const std::string& script) {
  return timed([&] {
    const auto shell = os::spawn({.program = "sh",
                                  .arguments = {"sh", "-c", script, ROOST_COMMAND},
                                  .environment = os::current_environment()});
    if (os::reap(shell.pid).exit_code != 0)
      throw std::runtime_error{"this failed: " + script};
  });
}

} // namespace

double socket_round_trip_us() {
  auto [ours, theirs] = os::socket_pair();
  const auto echo = os::spawn({.program = "cat",
                               .arguments = {"cat"},
                               .environment = os::current_environment(),
                               .descriptors = {{0, theirs.get()}, {1, theirs.get()}}});
  char byte = 0;
  const auto samples = sorted_samples(2001, [&, socket = ours.get()] {
    return timed([&] {
      os::write_all(socket, "x");
      os::read_some(socket, {&byte, 1});
    });
  });
  ours.reset();
  os::reap(echo.pid);
  return samples[samples.size() / 2] * 1e6;
}

measurement grain(long n) {
  const auto cluster = client::local({.workers = 2});
  constexpr long probe = 50'000'000;
  const double step_us = timed([] { spin(probe); }) * 1e6 / probe;
  const auto efficiency = [&](double task_us, long tasks) {
    const auto steps = static_cast<long>(task_us / step_us);
    const auto half = [&] {
      for (long i = 0; i < tasks / 2; ++i)
        spin(steps);
    };
    const double bare = timed([&] {
      const std::jthread other{half};
      half();
    });
    return 100 * bare /
           timed([&] { cluster.gather(cluster.map(spin, std::vector(tasks, steps))); });
  };
  efficiency(100, 1000);
  measurement result{efficiency(100, n), "%"};
  for (const double task_us : {50, 20, 10, 5, 2, 1})
    if (efficiency(task_us, 2 * n) >= 50)
      result.detail["half_efficient_us"] = task_us;
    else
      break;
  return result;
}

measurement gang(long n) {
  const auto cluster = client::local({.workers = 2});
  const auto median = [n](const auto& action) {
    return sorted_samples(n, [&] { return timed(action) * 1e6; })[n / 2];
  };
  const double gang_us = median([&] { cluster.gang({.size = 2}, rank_of).get(); });
  const double task_us = median([&] { cluster.submit(spin, 0).get(); });
  return {gang_us, "us", {{"round_trips", gang_us / task_us}}};
}

measurement commands(long n) {
  const auto lines = "seq " + std::to_string(n) + " | ";
  const double xargs = time_script(lines + "xargs -P 2 -n 1 true");
  const double ours = time_script(lines + "\"$0\" run --each - --workers 2 -- true");
  return {static_cast<double>(n) / ours, "commands/s", {{"percent_of_xargs", 100 * xargs / ours}}};
}

} // namespace roost::bench
