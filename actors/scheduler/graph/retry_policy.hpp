#pragma once

#include "actors/scheduler/graph/task.hpp"

namespace roost::scheduler {

/// How often a task is rerun, without using up `retries`, after failures that it did not cause.
inline constexpr std::uint32_t outside_reruns_max = 3;

/// The next budget after a breach, if the options and the hosts allow a larger one.
std::optional<std::uint64_t> doubled_budget(const memory_budget_exceeded& breach,
                                            const wire::task_spec& spec,
                                            std::uint64_t memory_offered);

/// Decides whether a failed attempt is retried, and updates `record` to say how. `memory_offered`
/// is the most memory of any host that fits the task.
bool run_again(retry_record& record, const wire::task_spec& spec, const error& failure,
               wire::blame blame, std::uint64_t memory_offered);

/// A task that ran alone was stopped, because waiting tasks left it only `left_bytes` of
/// `host_bytes`. Raises the room that its rerun waits for. False if the host has no more to give.
bool wait_for_room(retry_record& record, std::uint64_t left_bytes, std::uint64_t host_bytes);

} // namespace roost::scheduler
