#pragma once

#include "actors/scheduler/task.hpp"

namespace roost::scheduling {

/// How often a task is rerun free of charge for what was done to it.
inline constexpr std::uint32_t outside_reruns_max = 3;

/// Decides whether a failed run is followed by another, and changes the record to say how.
/// `memory_offered` is the most that any host has.
bool run_again(retry_record& record, const wire::task_spec& spec, const error& failure,
               wire::blame blame, std::uint64_t memory_offered);

} // namespace roost::scheduling
