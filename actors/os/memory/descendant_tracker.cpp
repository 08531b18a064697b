#include "actors/os/memory/descendant_tracker.hpp"

#include "actors/os/process_tree.hpp"
#include "actors/os/procfs.hpp"

#include <algorithm>
#include <utility>

namespace roost::os::detail {

namespace {

using namespace std::chrono_literals;

/// Past this many new ids, listing everything is no dearer than trying each.
constexpr pid_t new_ids_max = 256;
constexpr auto listing_interval_min = 100ms;
constexpr int listing_rest_factor = 200;

} // namespace

const std::set<pid_t>& descendant_tracker::refresh(time_point now) {
  const auto previous = std::exchange(newest_, newest_pid());
  const bool quiet = newest_ && newest_ == previous;
  const bool in_step = newest_ && previous && *newest_ >= *previous &&
                       *newest_ - *previous <= new_ids_max && !has_children_files();
  changed_ = changed_ || !quiet;

  // Without the newest id, only children files are cheap enough to read at every poll.
  const bool must_list = !quiet && !in_step && (newest_ || has_children_files());
  if (must_list || (changed_ && now >= next_listing_)) {
    list_all(now);
    // A listing can miss a process that is being born or is changing parents, so list again until
    // one is made while no new process has started.
    changed_ = !quiet;
  } else if (in_step) {
    for (const pid_t pid : std::exchange(unseen_, {}))
      consider(pid);
    for (pid_t pid = *previous + 1; pid <= *newest_; ++pid)
      if (!consider(pid))
        unseen_.push_back(pid);
  }
  return members_;
}

void descendant_tracker::forget(pid_t pid) {
  if (pid != root_)
    members_.erase(pid);
}

void descendant_tracker::list_all(time_point now) {
  const auto start = std::chrono::steady_clock::now();
  const auto descendants = descendants_of(root_);
  members_ = {descendants.begin(), descendants.end()};
  members_.insert(root_);
  unseen_.clear();
  if (newest_)
    unseen_.push_back(*newest_);
  const auto rest = (std::chrono::steady_clock::now() - start) * listing_rest_factor;
  next_listing_ = now + std::clamp<std::chrono::nanoseconds>(rest, listing_interval_min, 2s);
}

bool descendant_tracker::consider(pid_t pid) {
  const auto found = read_lineage(pid);
  if (found && !found->is_thread && members_.contains(found->parent))
    members_.insert(pid);
  return found.has_value();
}

} // namespace roost::os::detail
