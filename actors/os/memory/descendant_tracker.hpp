#pragma once

#include "actors/base/time.hpp"

#include <chrono>
#include <optional>
#include <set>
#include <vector>

#include <sys/types.h>

namespace roost::os::detail {

/// Tracks a process's descendants cheaply enough for polling: one small read while no process
/// starts on the host, and otherwise a look at the new ones.
class descendant_tracker {
public:
  explicit descendant_tracker(pid_t root) : root_{root}, members_{root} {}

  /// The root and its descendants. One that has ended may linger until `forget`.
  const std::set<pid_t>& refresh(time_point now);
  void forget(pid_t pid);

private:
  void list_all(time_point now);
  /// Returns false if there is no such process.
  bool consider(pid_t pid);

  pid_t root_;
  std::set<pid_t> members_;
  std::optional<pid_t> newest_;
  /// An id is given out a moment before its process appears in /proc, so it gets a second look.
  std::vector<pid_t> unseen_;
  bool changed_ = true;
  time_point next_listing_ = time_point::min();
};

} // namespace roost::os::detail
