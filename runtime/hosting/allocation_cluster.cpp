#include "runtime/hosting/allocation_cluster.hpp"

#include "actors/base/log.hpp"
#include "actors/os/files.hpp"
#include "actors/pool/backends/batch_system.hpp"
#include "actors/worker/executor.hpp"
#include "runtime/hosting/hosting.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

namespace roost {

namespace {

constexpr std::string_view allocation_folder_prefix = "roost-allocation-";

/// Where the other nodes get no standard input, they must read the cluster file.
std::string make_cluster_folder() {
  const char* home = std::getenv("HOME"); // NOLINT(concurrency-mt-unsafe)
  const std::filesystem::path parent =
      pool::own_allocation().first->launcher_passes_input() || home == nullptr
          ? os::temporary_directory()
          : std::string{home} + "/.roost";
  std::error_code fault;
  std::filesystem::create_directories(parent, fault);
  std::string path = parent / (std::string{allocation_folder_prefix} + "XXXXXX");
  if (::mkdtemp(path.data()) == nullptr)
    throw error{storage_failed{{}, "cannot make a folder in " + parent.string()}};
  return path;
}

} // namespace

bool has_further_nodes() {
  return this_worker() == nullptr && !pool::own_allocation().second.nodes.empty();
}

allocation_cluster::allocation_cluster() : file_{make_cluster_folder() + "/cluster.json"} {
  try {
    pool_.emplace(
        cluster_config{.cluster_file = file_,
                       .pools = {{.kind = "allocation", .program = guest().roost_command}}});
  } catch (...) {
    remove_allocation_folder(file_);
    throw;
  }
}

void allocation_cluster::close() noexcept {
  if (!pool_ || owner_ != ::getpid())
    return;
  try {
    // Nannies that had merely lost their scheduler would wait for another.
    client::connect(file_, {.patience = seconds{1}}).shutdown();
  } catch (const std::exception& gone) {
    log::debug("client", "the allocation's scheduler has ended: {}", gone.what());
  }
  pool_.reset();
  remove_allocation_folder(file_);
}

void remove_allocation_folder(const std::string& cluster_file) {
  const auto folder = std::filesystem::path{cluster_file}.parent_path();
  if (std::error_code unknown; folder.filename().string().starts_with(allocation_folder_prefix))
    std::filesystem::remove_all(folder, unknown);
}

void await_all_nodes(const client& cluster) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds{20})) {
    const auto seen = cluster.status();
    const auto& nodes = seen.pools.at(0);
    if (seen.hosts.size() >= nodes.maximum)
      return;
    // A node's starts are tried a few times, each within `start_timeout`.
    if (!pool::holds(nodes.problem, "tries again"))
      continue;
    workers_unavailable gone;
    for (const auto& each : nodes.jobs)
      if (each.state == "ended")
        gone.jobs.push_back({each.id, each.state, each.reason, each.log_tail});
    throw error{gone};
  }
}

} // namespace roost
