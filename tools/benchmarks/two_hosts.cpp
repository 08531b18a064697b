#include "tools/benchmarks/two_hosts.hpp"

#include "tools/benchmarks/loopback_cluster.hpp"
#include "tools/benchmarks/tls_stream.hpp"

#include <roost/roost.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <thread>

namespace roost::bench {

namespace {

using namespace roost::literals;

std::string make_bytes(std::uint64_t size) {
  return std::string(size, 'x');
}

std::uint64_t size_of(std::string_view bytes) {
  return bytes.size();
}

ROOST_TASK(make_bytes);
ROOST_TASK(size_of);

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

} // namespace

double move_between_hosts(long mib, nlohmann::ordered_json& detail) {
  const loopback_cluster cluster{{"a", "b"}};
  const auto on_any = client::connect(cluster.cluster_file());
  const auto move = [&](std::uint64_t size) {
    const auto object = on_any.options({.workers = {"a"}}).submit(make_bytes, size);
    object.wait(60s);
    const auto start = std::chrono::steady_clock::now();
    if (on_any.options({.workers = {"b"}}).submit(size_of, object).get(60s) != size)
      throw std::runtime_error{"the object changed on its way"};
    return seconds{std::chrono::steady_clock::now() - start}.count();
  };
  move(100_KiB);
  const double before = cluster.mib_of("VmRSS:");

  const auto bytes = make_bytes(mib * 1_MiB);
  const double gb = static_cast<double>(bytes.size()) / 1e9;
  std::vector<double> moved;
  std::vector<double> kept;
  std::vector<double> dropped;
  for (int turn = 0; turn < 5; ++turn) {
    // Freeing the last object would slow the plain stream.
    while (std::ranges::any_of(on_any.status().hosts, [](auto& x) { return x.resident_bytes > 0; }))
      std::this_thread::sleep_for(50ms);
    kept.push_back(gb / time_tls_stream(bytes, true));
    dropped.push_back(gb / time_tls_stream(bytes, false));
    moved.push_back(gb / move(bytes.size()));
  }
  detail["percent_of_tls"] = 100 * median(moved) / median(kept);
  detail["tls_gb_per_s"] = median(kept);
  detail["discarding_tls_gb_per_s"] = median(dropped);
  detail["extra_mib"] = cluster.mib_of("VmHWM:") - before;
  return median(moved);
}

} // namespace roost::bench
