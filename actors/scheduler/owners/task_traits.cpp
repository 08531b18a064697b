#include "actors/scheduler/owners/task_traits.hpp"

#include "actors/scheduler/gangs/gang_planner.hpp"
#include "actors/scheduler/owners/actor_directory.hpp"

namespace roost::scheduler {

task_traits traits_of(const origin& from) {
  static const gang_planner all_members_at_once;
  const bool is_detached = from.tenant == scheduler_itself;
  if (from.spec.is_output)
    return {.is_shown = false, .is_retriable = true};
  if (from.part_of)
    return {.is_shown = false,
            .is_detached = is_detached,
            .why_not_recomputed = "a gang's member cannot run again alone"};
  if (const auto& gang = from.spec.gang;
      gang.size > 0 || gang.one_per_host || !gang.partitions.empty())
    return {.runs_in_parts = true, .planned_by = &all_members_at_once};
  // Only Python's futures have `retry`.
  return {.is_shown = !from.actor,
          .is_resident = from.spec.is_actor,
          .is_detached = is_detached,
          .is_retriable = !from.actor && !from.spec.environment.python.version.empty()};
}

} // namespace roost::scheduler
