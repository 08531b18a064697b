#pragma once

#include "actors/base/time.hpp"
#include "actors/os/descriptor.hpp"

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include <sys/types.h>

namespace roost::os {

/// Finds the segments of POSIX shared memory that belong to a process tree. A segment is a file in
/// /dev/shm, which stays in RAM until somebody deletes it, and Linux does not record who made it.
/// So a segment counts as a tree's if it appeared while the tree was at work, the tree has it
/// mapped for writing, and nobody has it open once the tree is gone.
class shm_watch {
public:
  /// If the folder cannot be watched, `events` is -1 and no segment is ever found.
  explicit shm_watch(std::string folder = "/dev/shm");

  /// Call `read_events` whenever this descriptor is readable.
  [[nodiscard]] int events() const { return events_.get(); }
  void read_events(time_point now);

  /// The paths of the segments that have appeared since then, and that the tree maps for writing.
  [[nodiscard]] std::vector<std::string> mapped_by(pid_t root, time_point since) const;

private:
  std::string folder_;
  descriptor events_;
  std::map<std::string, time_point> appeared_; ///< By path.
};

/// Deletes the file unless a process has it open or mapped. Its memory is freed when the descriptor
/// that this returns is closed, which takes long for a large one.
descriptor delete_if_unused(const std::string& path);

} // namespace roost::os
