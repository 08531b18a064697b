// Ends gangs that pass their stall limit.

#include "actors/scheduler/gangs/gangs.hpp"
#include "actors/stacks/call_tree.hpp"
#include "actors/stacks/straggler.hpp"
#include "messages/wire/limits.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::scheduler {

namespace {

constexpr std::size_t member_frames_max = 64;
/// A silent nanny is most likely lost, which is no stall. It is asked so often before it counts.
constexpr std::uint32_t unanswered_surveys_max = 6;

/// The member that has been silent for longest, and since when. One that has never reported
/// progress counts only while none has, since some programs report from rank 0 alone.
std::pair<std::uint32_t, time_point> longest_silence(const gang_run& working, time_point start) {
  std::optional<std::pair<std::uint32_t, time_point>> reporting;
  std::pair<std::uint32_t, time_point> of_all{0, start};
  for (std::uint32_t rank = 0; rank < working.members.size(); ++rank) {
    const auto& each = working.members[rank];
    const auto last = std::max(start, each.last_advance.value_or(start));
    of_all = {each.ended ? of_all.first : rank, std::max(of_all.second, last)};
    if (each.last_advance && !each.ended && (!reporting || last < reporting->second))
      reporting = {rank, last};
  }
  return reporting.value_or(of_all);
}

} // namespace

void gangs::review_progress(const task& gang, run& working, time_point now) {
  const nanoseconds limit{gang.from->spec.gang.stall_limit_ns};
  if (limit.count() == 0 || working.awaits_stacks)
    return;
  working.watched_since = working.watched_since.value_or(now);
  const auto [rank, since] = longest_silence(working, *working.watched_since);
  if (now < since + limit + wire::advance_interval(limit))
    return;
  working.awaits_stacks = true;
  services_.read_stacks(
      gang.id, now,
      [this, id = gang.id, attempt = working.attempt, rank = rank](const wire::stacks_seen& seen) {
        if (const auto found = runs_.find(id);
            found != runs_.end() && found->second.attempt == attempt)
          stalled_with(id, rank, seen);
      });
}

void gangs::stalled_with(task_id gang, std::uint32_t silent_rank, const wire::stacks_seen& seen) {
  auto& working = runs_.at(gang);
  working.awaits_stacks = false;
  if (!working.is_working() || working.ended == working.members.size() ||
      (std::ranges::any_of(seen.stacks, &wire::stack_seen::is_unanswered) &&
       ++working.unanswered_surveys < unanswered_surveys_max))
    return;
  const auto behind =
      stacks::find_straggler(seen.stacks)
          .value_or(stacks::straggler{
              silent_rank,
              fmt::format("no member is behind another, and rank {} has been silent for longest",
                          silent_rank)});
  stalled cause{{}, nanoseconds{graph_.find(gang)->from->spec.gang.stall_limit_ns}, behind.reason};
  for (const auto& each : seen.stacks) {
    auto& added =
        cause.members.emplace_back(member_state{each.member - 1, each.worker, each.steps});
    std::ranges::transform(
        std::span{each.frames}.last(std::min(each.frames.size(), member_frames_max)),
        std::back_inserter(added.stack), stacks::from_wire);
  }
  accuse(working, {.weight = standing::certain, .rank = behind.rank, .cause = cause}, {});
}

} // namespace roost::scheduler
