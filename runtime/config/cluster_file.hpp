#pragma once

#include "actors/channel/hub.hpp"

#include <roost/units.hpp>

#include <mutex>

// The file through which nannies and clients find a scheduler: JSON with a format version, the
// scheduler's addresses and the cluster's key.

namespace roost {

/// Throws `invalid_request`, naming the file and what is wrong with it, or `version_mismatch`.
route read_cluster_file(const std::string& path);
/// Only its owner can read it, and no reader sees half of it. While the descriptor is open, no
/// other scheduler takes the file.
[[nodiscard]] os::descriptor write_cluster_file(const std::string& path, const route& cluster);
/// The key in the file if there is one, so that copies of the file outlast a scheduler's restart,
/// and else a new one. A file of another kind, or of a scheduler that runs, is refused.
std::string key_for(const std::string& path);

/// Reads the file before each attempt to connect, since it may appear or change.
class cluster_finder {
public:
  /// Throws at once if the file is there and is no cluster file.
  explicit cluster_finder(const std::string& path);
  route find();
  /// The key that the file held when it was last read.
  [[nodiscard]] std::string key() const;

private:
  std::string path_;
  mutable std::mutex mutex_;
  std::string key_;
};

dial_options dial_for(const std::shared_ptr<cluster_finder>& finder,
                      std::optional<seconds> patience);

} // namespace roost
