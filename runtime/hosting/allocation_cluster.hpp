#pragma once

#include <roost/pool.hpp>

#include <unistd.h>

namespace roost {

/// Whether this process runs in a batch job with nodes besides its own, and may use them.
bool has_further_nodes();

/// A scheduler here, and a nanny on each node of this process's batch job.
class allocation_cluster {
public:
  /// Throws roost::error.
  allocation_cluster();
  allocation_cluster(const allocation_cluster&) = delete;
  allocation_cluster& operator=(const allocation_cluster&) = delete;
  ~allocation_cluster() { close(); }

  [[nodiscard]] const std::string& cluster_file() const { return file_; }
  /// Waits until the nannies are gone.
  void close() noexcept;

private:
  std::string file_;
  pid_t owner_ = ::getpid();
  std::optional<pooled_cluster> pool_;
};

/// Removes the folder that holds the cluster file, if it is that of an `allocation_cluster`.
void remove_allocation_folder(const std::string& cluster_file);

/// Waits until each node has its nanny. Throws `workers_unavailable` for one that cannot.
void await_all_nodes(const client& cluster);

} // namespace roost
