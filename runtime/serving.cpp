#include "runtime/serving.hpp"

#include "actors/channel/log.hpp"
#include "actors/client/client_session.hpp"
#include "actors/os/host_limits.hpp"
#include "actors/os/process.hpp"
#include "actors/os/sockets.hpp"
#include "actors/scheduler/scheduler_actor.hpp"
#include "runtime/cluster_file.hpp"
#include "runtime/hosting.hpp"

#include <fmt/format.h>

#include <csignal>
#include <filesystem>
#include <unistd.h>

namespace roost {

namespace {

using std::chrono::nanoseconds;

std::vector<std::string> listen_for_stores(hub& host, channel_id scheduler,
                                           const std::string& wanted, const std::string& key) {
  if (wanted.empty()) {
    const auto own = host.local_address(scheduler).value_or("127.0.0.1");
    const bool bare_v6 = own.find(':') != std::string::npos && !own.starts_with('[');
    return host.listen((bare_v6 ? '[' + own + ']' : own) + ":0", key);
  }
  try {
    return host.listen(wanted, key);
  } catch (const error& failure) {
    // A frozen predecessor may hold the port. Others learn the address from the scheduler anyway.
    auto addresses = host.listen(wanted.substr(0, wanted.rfind(':')) + ":0", key);
    log::warn("nanny", "listening on {} instead: {}", addresses.front(), failure.message());
    return addresses;
  }
}

/// Before the wait for a scheduler, which may be long.
void check_flags(const nanny_options& options) {
  try {
    if (!options.listen.empty())
      os::split_address(options.listen);
  } catch (const std::invalid_argument& fault) {
    throw error{invalid_request{{}, std::string{"--listen: "} + fault.what()}};
  }
  const auto& host = options.host;
  if (const auto all = host.host_memory > 0 ? host.host_memory : os::host_memory_bytes();
      host.memory > all)
    throw error{invalid_request{{},
                                fmt::format("--memory gives one worker {}, and this host offers {} "
                                            "in all; lower it, or raise --host-memory",
                                            format_size(host.memory), format_size(all))}};
}

void choose_gpus(std::vector<std::string>& devices, std::size_t count) {
  const bool detected_too_few = devices.size() < count;
  devices.resize(count);
  for (std::size_t index = 0; detected_too_few && index < count; ++index)
    devices[index] = std::to_string(index);
}

} // namespace

void serve_scheduler(const scheduler_options& options) {
  log::set_default_level(log::level::info);
  const auto key = key_for(options.cluster_file);
  const auto signals = os::make_signal_descriptor({SIGTERM, SIGINT, SIGHUP});
  os::raise_descriptor_limit();
  os::descriptor cluster_file;
  const auto open = [&](hub& host) {
    const route cluster{.addresses = host.listen(options.listen, key), .key = key};
    cluster_file = write_cluster_file(options.cluster_file, cluster);
    log::info("scheduler", "scheduler.listening addresses={} cluster_file={}",
              fmt::format("{}", fmt::join(cluster.addresses, ",")), options.cluster_file);
  };
  run_scheduler(new_identity(), {.policy = {.lineage_bytes_max = options.lineage_bytes},
                                 .liveness = std::chrono::ceil<nanoseconds>(options.liveness),
                                 .dashboard = {options.dashboard, key, print_dashboard_link},
                                 .open = open,
                                 .end_on = {signals.get()}});
}

void serve_nanny(const nanny_options& options) {
  log::set_default_level(log::level::info);
  check_flags(options);
  auto settings = settings_for(options.host);
  settings.offer.name =
      options.name.empty() ? fmt::format("{}-{}", os::host_name(), ::getpid()) : options.name;
  if (settings.offer.name.find('/') != std::string::npos)
    throw error{invalid_request{{}, "a nanny's name cannot hold a '/', which sets off its slots"}};
  if (options.gpus)
    choose_gpus(settings.offer.gpus, static_cast<std::size_t>(*options.gpus));
  std::error_code fault;
  if (std::filesystem::create_directories(settings.directory, fault); fault)
    throw error{invalid_request{{},
                                fmt::format("cannot make the local directory {}: {}",
                                            settings.directory, fault.message())}};

  const auto finder = std::make_shared<cluster_finder>(options.cluster_file);
  settings.drain_grace = std::chrono::ceil<nanoseconds>(options.drain_grace);
  settings.connect = [&](hub& host) {
    log::info("nanny", "nanny.waiting for the scheduler of {}", options.cluster_file);
    return host.dial(dial_for(finder, options.death_timeout));
  };
  settings.key = [&] { return finder->key(); };
  if (!options.relay_only)
    settings.listen = [&](hub& host, channel_id scheduler) {
      return listen_for_stores(host, scheduler, options.listen, finder->key());
    };

  const auto ending = run_nanny(settings);
  if (const auto* told = ending.get_if<cancelled>())
    return log::info("nanny", "nanny.ended name={}: {}", settings.offer.name, told->reason);
  const auto* lost = ending.get_if<host_lost>();
  throw lost != nullptr ? error{scheduler_lost{{}, lost->reason}} : ending;
}

} // namespace roost
