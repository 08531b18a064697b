#pragma once

#include "actors/scheduler/placement/placement.hpp"

namespace roost::scheduler {

/// Finds ready tasks that can never start, because what they need is held by tasks that have been
/// waiting, since `before`, for them or for others that cannot start either. It returns only those
/// of the newest waiter, since what that one releases may be enough for the rest.
std::vector<task*> find_deadlock(graph& tasks, const placement& hosts, time_point before);

} // namespace roost::scheduler
