#include "runtime/hosting/serving.hpp"

#include "actors/base/log.hpp"
#include "actors/client/client_session.hpp"
#include "actors/os/files.hpp"
#include "actors/os/memory/host_limits.hpp"
#include "actors/os/memory/shared_memory.hpp"
#include "actors/os/network/interfaces.hpp"
#include "actors/os/network/sockets.hpp"
#include "actors/os/process.hpp"
#include "actors/scheduler/scheduler_actor.hpp"
#include "runtime/config/cluster_file.hpp"
#include "runtime/hosting/hosting.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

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

/// A nanny that has only a copy of the cluster file finds a restarted scheduler at the old port.
std::vector<std::string> listen_as_before(hub& host, const scheduler_options& options,
                                          const std::string& key) {
  if (!options.state_directory.empty() && !options.pools.empty() && options.listen.ends_with(":0"))
    try {
      const auto before = read_cluster_file(options.cluster_file).addresses.back();
      return host.listen(options.listen.substr(0, options.listen.size() - 2) +
                             before.substr(before.rfind(':')),
                         key);
    } catch (const error& failure) {
      log::debug("scheduler", "taking a new port: {}", failure.message());
    }
  return host.listen(options.listen, key);
}

/// Checks the flags before the wait for a scheduler, which may be long.
void check_flags(const nanny_options& options) {
  try {
    if (!options.listen.empty())
      os::split_address(options.listen);
  } catch (const std::invalid_argument& fault) {
    throw error{invalid_request{{}, std::string{"--listen: "} + fault.what()}};
  }
  const auto& host = options.host;
  if (const auto all = host.host_memory > 0 ? host.host_memory : own_memory(); host.memory > all)
    throw error{invalid_request{{},
                                fmt::format("--memory gives one worker {}, and this host offers {} "
                                            "in all; lower it, or raise --host-memory",
                                            format_size(host.memory), format_size(all))}};
}

void choose_gpus(std::vector<std::string>& devices, std::size_t count) {
  const bool detected_too_few = devices.size() < count;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread has started yet.
  if (const char* allowed = std::getenv("CUDA_VISIBLE_DEVICES"); allowed && detected_too_few)
    throw error{
        invalid_request{{},
                        fmt::format("--gpus is {}, and CUDA_VISIBLE_DEVICES='{}' allows {}; "
                                    "lower --gpus, or name more devices there",
                                    count, allowed, devices.size())}};
  devices.resize(count);
  for (std::size_t index = 0; detected_too_few && index < count; ++index)
    devices[index] = std::to_string(index);
}

void check_grant(const std::vector<std::string>& devices, std::size_t count) {
  if (devices.size() < count)
    throw error{
        invalid_request{{},
                        fmt::format("the job asked for {} GPUs, and this host shows it {}; see "
                                    "what the batch system puts in CUDA_VISIBLE_DEVICES",
                                    count, devices.size())}};
}

std::string address_on(const std::string& interface) {
  const auto all = os::interface_addresses();
  if (const auto found = all.find(interface); found != all.end())
    return found->second + ":0";
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const auto& [name, address] : all)
    names.push_back(name);
  throw error{
      invalid_request{{},
                      fmt::format("{} has no network interface '{}' with an address, only {}",
                                  os::host_name(), interface, fmt::join(names, ", "))}};
}

std::optional<time_point> drain_time(const nanny_options& options) {
  auto left = options.lifetime;
  if (options.drain_at)
    left =
        std::min<seconds>(left.value_or(*options.drain_at),
                          *options.drain_at - std::chrono::system_clock::now().time_since_epoch());
  if (!left)
    return std::nullopt;
  if (*left <= seconds{0})
    throw error{invalid_request{{},
                                "the time to drain had come before the nanny began; give the job a "
                                "longer walltime, or a quicker prologue"}};
  return std::chrono::steady_clock::now() + std::chrono::ceil<nanoseconds>(*left);
}

/// Reads the cluster file from stdin into memory, so that the key is on no disk of this host.
os::descriptor cluster_file_from_input() {
  auto file = os::make_memory_file("roost-cluster", 0);
  std::string line;
  for (char next = 0; os::read_some(STDIN_FILENO, {&next, 1}).value_or(0) == 1 && next != '\n';)
    line += next;
  if (line.empty())
    throw error{invalid_request{{}, "--cluster - needs the cluster file as one line of stdin"}};
  os::write_all(file.get(), line);
  return file;
}

/// The token in the names of this cluster's batch jobs. Like the key, it outlasts a restart, so
/// that the next scheduler finds this one's jobs.
std::string token_for(const std::string& key, const std::string& cluster_file) {
  const auto text =
      std::filesystem::weakly_canonical(std::filesystem::absolute(cluster_file)).string() + key;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest.begin(), digest.begin() + 4, ""));
}

} // namespace

void serve_scheduler(const scheduler_options& options) {
  // A scheduler with an owner shares that program's stderr, so it logs only trouble.
  log::set_default_level(options.owner ? log::level::warn : log::level::info);
  const auto key = key_for(options.cluster_file);
  const auto journal = options.state_directory.empty()
                           ? nullptr
                           : journal::open_state_directory(options.state_directory);
  const auto signals = os::make_signal_descriptor({SIGTERM, SIGINT, SIGHUP});
  os::raise_descriptor_limit();
  os::descriptor cluster_file;
  const auto open = [&](hub& host) {
    route cluster{.addresses = listen_as_before(host, options, key), .key = key};
    if (!options.contact_address.empty())
      cluster.addresses.insert(cluster.addresses.begin(), options.contact_address);
    cluster_file = write_cluster_file(options.cluster_file, cluster);
    log::info("scheduler", "scheduler.listening addresses={} cluster_file={}",
              fmt::format("{}", fmt::join(cluster.addresses, ",")), options.cluster_file);
    if (options.listening)
      options.listening();
  };
  std::vector<int> end_on{signals.get()};
  const auto owner = options.owner ? os::watch_process(*options.owner) : os::descriptor{};
  if (owner)
    end_on.push_back(owner.get());
  run_scheduler(new_identity(),
                {.policy = {.lineage_bytes_max = options.lineage_bytes},
                 .liveness = std::chrono::ceil<nanoseconds>(options.liveness),
                 .dashboard = {options.dashboard, key, print_dashboard_link},
                 .open = open,
                 .end_on = end_on,
                 .pools = options.pools,
                 .token = token_for(key, options.cluster_file),
                 .cluster_line =
                     [&] {
                       auto text = os::read_file(os::shared_path(cluster_file.get())).value_or("");
                       std::erase(text, '\n');
                       return text;
                     },
                 .journal = journal.get(),
                 .output_directory = journal ? options.state_directory + "/output"
                                             : options.cluster_file + ".output"});
}

void serve_nanny(const nanny_options& options) {
  log::set_default_level(log::level::info);
  check_flags(options);
  auto settings = settings_for(options.host);
  settings.offer.name =
      options.name.empty() ? fmt::format("{}-{}", os::host_name(), ::getpid()) : options.name;
  if (settings.offer.name.find('/') != std::string::npos)
    throw error{invalid_request{{}, "a nanny's name cannot hold a '/', which sets off its slots"}};
  check_grant(settings.offer.gpus, static_cast<std::size_t>(options.granted_gpus.value_or(0)));
  if (const auto gpus = options.granted_gpus ? options.granted_gpus : options.gpus)
    choose_gpus(settings.offer.gpus, static_cast<std::size_t>(*gpus));
  settings.offer.pool = options.job.substr(0, options.job.find('/'));
  settings.offer.batch_job = options.job.substr(options.job.find('/') + 1);
  settings.drain_at = drain_time(options);
  const auto address = options.interface.empty() ? options.listen : address_on(options.interface);
  std::error_code fault;
  if (std::filesystem::create_directories(settings.directory, fault); fault)
    throw error{invalid_request{{},
                                fmt::format("cannot make the local directory {}: {}",
                                            settings.directory, fault.message())}};

  const auto piped = options.cluster_file == "-" ? cluster_file_from_input() : os::descriptor{};
  if (piped)
    settings.end_on = STDIN_FILENO;
  settings.outlives_input = options.outlives_input;
  const auto finder =
      std::make_shared<cluster_finder>(piped ? os::shared_path(piped.get()) : options.cluster_file);
  settings.drain_grace = std::chrono::ceil<nanoseconds>(options.drain_grace);
  settings.connect = [&](hub& host) {
    log::info("nanny", "nanny.waiting for the scheduler of {}", options.cluster_file);
    return host.dial(dial_for(finder, options.death_timeout));
  };
  settings.key = [&] { return finder->key(); };
  if (!options.relay_only)
    settings.listen = [&](hub& host, channel_id scheduler) {
      return listen_for_stores(host, scheduler, address, finder->key());
    };

  const auto ending = run_nanny(settings);
  if (const auto* told = ending.get_if<cancelled>())
    return log::info("nanny", "nanny.ended name={}: {}", settings.offer.name, told->reason);
  const auto* lost = ending.get_if<host_lost>();
  throw lost != nullptr ? error{scheduler_lost{{}, lost->reason}} : ending;
}

} // namespace roost
