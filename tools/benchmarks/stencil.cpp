// The shortest task that keeps two workers half busy on a stencil. harness.py has the method.

#include "tools/benchmarks/measuring.hpp"

#include <roost/roost.hpp>

#include <cmath>
#include <ctime>

namespace roost::bench {

namespace {

double thread_seconds() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

long stencil_point(double length, long left, long right) {
  for (const double end = thread_seconds() + length; thread_seconds() < end;) {
  }
  return std::min(left, right) + 1;
}
ROOST_TASK(stencil_point);

} // namespace

measurement stencil(long n) {
  const auto cluster = client::local({.workers = 2});
  const auto efficiency = [&](double length) {
    const double elapsed = timed([&] {
      std::vector row(2, cluster.put(0L));
      for (long step = 0; step < n; ++step)
        row = {cluster.submit(stencil_point, length, row[0], row[1]),
               cluster.submit(stencil_point, length, row[0], row[1])};
      if (cluster.gather(row) != std::vector(2, n))
        throw std::runtime_error{"the tasks gave a wrong answer"};
    });
    return static_cast<double>(n) * length / elapsed;
  };
  efficiency(0);
  double length = 10e-6;
  double below = 0;
  double reached = efficiency(length);
  while (reached < 0.5) {
    if (length > 0.01)
      throw std::runtime_error{"not even tasks of 10 ms keep the workers half busy"};
    length *= 2;
    below = std::exchange(reached, efficiency(length));
  }
  return {1e6 * length * std::exp2((0.5 - reached) / (reached - below)), "us"};
}

} // namespace roost::bench
