#pragma once

#include "actors/os/process.hpp"

#include <filesystem>

namespace roost::bench {

/// A `roost scheduler` and nannies of one worker each, over TLS.
class loopback_cluster {
public:
  explicit loopback_cluster(const std::vector<std::string>& nannies, bool has_journal = false);
  loopback_cluster(const loopback_cluster&) = delete;
  loopback_cluster& operator=(const loopback_cluster&) = delete;
  ~loopback_cluster();

  [[nodiscard]] std::string cluster_file() const { return folder_ / "cluster.json"; }
  /// The sum of one line of all processes' status files.
  [[nodiscard]] double mib_of(const std::string& field) const;
  /// Kills it, and starts another.
  void restart_scheduler();

private:
  [[nodiscard]] os::child start(std::vector<std::string> arguments) const;

  std::filesystem::path folder_ = std::filesystem::temp_directory_path() /
                                  ("roost-bench-" + std::to_string(os::random_number()));
  std::vector<std::string> scheduler_{"scheduler"};
  std::vector<os::child> processes_;
};

} // namespace roost::bench
