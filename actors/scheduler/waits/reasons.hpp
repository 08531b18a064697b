#pragma once

#include "actors/scheduler/placement/placement.hpp"

// Why work waits, in words.

namespace roost::scheduler {

/// `unschedulable`, with the most that any host offers, if no present host could ever fit it.
error never_fits(const demand& need, const placement& hosts);

/// `unschedulable` if all hosts together could not hold the gang's members.
error gang_never_fits(const task& gang, const placement& hosts);

/// `unschedulable`, naming the tasks that hold resources while they wait.
error held_by_waiters(const demand& need, const placement& hosts);

const char* name_of(const task& x, const placement& hosts);
wire::explained explain(const task& x, const placement& hosts, time_point now);

} // namespace roost::scheduler
